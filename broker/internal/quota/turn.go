package quota

import (
	"time"
)

// Turn is one consumer's place in line. Records that are withheld are charged at once, and pass
// after the wait, so a consumer that is quicker to ask again cannot starve another.
type Turn struct {
	limit Limit
	paid  int
}

// Room is the most bytes that a response should hold, under a limit that is set.
func (t *Turn) Room(l *Ledger, limit Limit, now time.Time) int {
	if t.paid > 0 && t.limit == limit {
		return t.paid
	}
	return l.saved(limit, now)
}

// Take returns 0 if the bytes may be sent, and otherwise how long to wait before asking again.
func (t *Turn) Take(l *Ledger, limit Limit, bytes int, now time.Time) time.Duration {
	if t.paid > 0 && t.limit == limit {
		l.Charge(limit, bytes-t.paid, now)
		*t = Turn{}
		return 0
	}
	if t.Leave(l, now); bytes == 0 {
		return 0
	}
	wait := l.Charge(limit, bytes, now)
	if wait > 0 {
		*t = Turn{limit, bytes}
	}
	return wait
}

// Leave gives back what was charged and never sent.
func (t *Turn) Leave(l *Ledger, now time.Time) {
	l.Charge(t.limit, -t.paid, now)
	*t = Turn{}
}
