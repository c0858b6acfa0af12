package quota

import (
	"time"
)

// Reservation is one consumer's place in line. Records that are withheld are charged at once, and pass
// after the wait, so a consumer that is quicker to ask again cannot starve another.
type Reservation struct {
	limit Limit
	bytes int
}

// MaxBytes is the most bytes that a response should hold, under a limit that is set.
func (r *Reservation) MaxBytes(l *Manager, limit Limit, now time.Time) int {
	if r.bytes > 0 && r.limit == limit {
		return r.bytes
	}
	return l.available(limit, now)
}

// Take returns 0 if the bytes may be sent, and otherwise how long to wait before asking again.
func (r *Reservation) Take(l *Manager, limit Limit, bytes int, now time.Time) time.Duration {
	if r.bytes > 0 && r.limit == limit {
		l.Record(limit, bytes-r.bytes, now)
		*r = Reservation{}
		return 0
	}
	if r.Cancel(l, now); bytes == 0 {
		return 0
	}
	wait := l.Record(limit, bytes, now)
	if wait > 0 {
		*r = Reservation{limit, bytes}
	}
	return wait
}

// Cancel gives back what was charged and never sent.
func (r *Reservation) Cancel(l *Manager, now time.Time) {
	l.Record(r.limit, -r.bytes, now)
	*r = Reservation{}
}
