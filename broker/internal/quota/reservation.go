package quota

import "time"

// Reservation holds the bytes that one throttled consumer has paid for and not yet received. A throttled fetch
// gets no records, but they are charged at once, and the next fetch gets them without another wait. So a
// consumer that is quicker to ask again cannot starve the others in its bucket. The zero value is empty.
type Reservation struct {
	limit Limit
	bytes int
}

// MaxBytes returns the most record bytes that the next response should hold. The limit must have a rate.
func (r *Reservation) MaxBytes(m *Manager, limit Limit, now time.Time) int {
	if r.bytes > 0 && r.limit == limit {
		return r.bytes
	}
	return m.Available(limit, now)
}

// Take charges for a response of this many bytes. It returns 0 if they may be sent now. Otherwise it reserves
// them, and returns the throttle time.
func (r *Reservation) Take(m *Manager, limit Limit, bytes int, now time.Time) time.Duration {
	if r.bytes > 0 && r.limit == limit {
		m.Record(limit, bytes-r.bytes, now)
		*r = Reservation{}
		return 0
	}
	if r.Cancel(m, now); bytes == 0 {
		return 0
	}
	wait := m.Record(limit, bytes, now)
	if wait > 0 {
		*r = Reservation{limit, bytes}
	}
	return wait
}

// Cancel refunds the bytes that were reserved and never sent.
func (r *Reservation) Cancel(m *Manager, now time.Time) {
	m.Record(r.limit, -r.bytes, now)
	*r = Reservation{}
}
