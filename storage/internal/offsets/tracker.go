// Package offsets holds the four offsets that bound a log, and checks their order at every change.
package offsets

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// ErrInvariant means that a change would have put the offsets out of order. It is always a bug in
// the broker: callers check what comes from a peer, a client or a file before they pass it on.
var ErrInvariant = errors.New("the invariant 0 <= log start <= last stable offset <= high watermark <= log end is broken")

// Values are a log's offsets at one moment.
type Values struct{ LogStart, LastStable, HighWatermark, LogEnd int64 }

// check returns ErrInvariant if v, the result of the named transition, is out of order.
func (v Values) check(transition string) error {
	if 0 <= v.LogStart && v.LogStart <= v.LastStable && v.LastStable <= v.HighWatermark && v.HighWatermark <= v.LogEnd {
		return nil
	}
	return fmt.Errorf("%w: %s would give %v", ErrInvariant, transition, v)
}

func (v Values) withLogStart(offset int64) Values {
	v.LogStart, v.LastStable = max(v.LogStart, offset), max(v.LastStable, offset)
	return v
}

func (v Values) String() string {
	return fmt.Sprintf("log start %d, last stable offset %d, high watermark %d, log end %d", v.LogStart, v.LastStable, v.HighWatermark, v.LogEnd)
}

// Tracker holds the offsets of one log. The zero Tracker is that of an empty log at offset 0.
//
// A change that would break the invariant is not made, and returns ErrInvariant with the numbers.
// Reads take no lock. AdvanceHighWatermark may run beside any other method, but the caller
// serializes the remaining changes.
type Tracker struct {
	// mu makes the check and the stores of a change one step. It is never held across I/O.
	mu sync.Mutex

	// Invariant: 0 <= logStart <= lastStable <= highWatermark <= logEnd.
	//
	// lastStable depends on the producers' state too, so the log computes it only on demand.
	// Between two calls of SetLastStable it is a lower bound.
	logStart, lastStable, highWatermark, logEnd atomic.Int64
}

// LogStart returns the log start offset.
func (t *Tracker) LogStart() int64 { return t.logStart.Load() }

// LastStable returns the last stable offset as of the last SetLastStable.
func (t *Tracker) LastStable() int64 { return t.lastStable.Load() }

// HighWatermark returns the high watermark.
func (t *Tracker) HighWatermark() int64 { return t.highWatermark.Load() }

// LogEnd returns the log end offset.
func (t *Tracker) LogEnd() int64 { return t.logEnd.Load() }

// Restore replaces all four offsets, for a log that is loaded or starts again at another offset.
func (t *Tracker) Restore(logStart, highWatermark, logEnd int64) error {
	return t.change("restoring the offsets", func(Values) Values { return Values{logStart, logStart, highWatermark, logEnd} })
}

// AdvanceLogEnd follows an append. An end that does not move backwards cannot break the invariant,
// so the append path checks just that, and takes no lock.
func (t *Tracker) AdvanceLogEnd(end int64) error {
	if end < t.LogEnd() {
		return fmt.Errorf("%w: an append would move the log end back to %d, from %v", ErrInvariant, end, t.values())
	}
	t.logEnd.Store(end)
	return nil
}

// AdvanceHighWatermark raises the high watermark. It ignores a lower value, which a follower gets
// from a new leader that has not yet caught up with the high watermark of the old one.
func (t *Tracker) AdvanceHighWatermark(offset int64) error {
	return t.change("advancing the high watermark", func(v Values) Values {
		v.HighWatermark = max(v.HighWatermark, offset)
		return v
	})
}

// AdvanceLogStart raises the log start offset. Deleted records hold back no reader, so the last
// stable offset moves along.
func (t *Tracker) AdvanceLogStart(offset int64) error {
	return t.change("advancing the log start offset", func(v Values) Values { return v.withLogStart(offset) })
}

// CheckLogStart returns the error that AdvanceLogStart would, for a caller that saves the offset first.
func (t *Tracker) CheckLogStart(offset int64) error {
	return t.values().withLogStart(offset).check("advancing the log start offset")
}

// SetLastStable sets the last stable offset from the first offset of the oldest undecided
// transaction, or from the high watermark if there is none. As in Kafka, a transaction whose first
// records have been deleted counts as beginning at the log start offset.
func (t *Tracker) SetLastStable(firstUnstable int64) error {
	if firstUnstable == t.LastStable() {
		return nil
	}
	return t.change("setting the last stable offset", func(v Values) Values {
		v.LastStable = max(v.LogStart, firstUnstable)
		return v
	})
}

// TruncateTo lowers the log end to end, and with it every offset that lay beyond. The truncation
// may have removed a transaction's marker, so the last stable offset falls back to its lower bound.
func (t *Tracker) TruncateTo(end int64) error {
	if end > t.LogEnd() {
		return fmt.Errorf("%w: a truncation would move the log end forward to %d, from %v", ErrInvariant, end, t.values())
	}
	return t.change("truncating", func(v Values) Values {
		start := min(v.LogStart, end)
		return Values{start, start, min(v.HighWatermark, end), end}
	})
}

func (t *Tracker) values() Values {
	return Values{t.LogStart(), t.LastStable(), t.HighWatermark(), t.LogEnd()}
}

// change applies a transition if its result is in order. It stores the offsets that rise from the
// log end down, then those that fall from the log start up, so the invariant also holds between
// the stores, for readers that take no lock.
func (t *Tracker) change(name string, transition func(Values) Values) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.values()
	after := transition(before)
	if err := after.check(name); err != nil {
		return err
	}
	fields := [...]struct {
		variable *atomic.Int64
		from, to int64
	}{
		{&t.logStart, before.LogStart, after.LogStart},
		{&t.lastStable, before.LastStable, after.LastStable},
		{&t.highWatermark, before.HighWatermark, after.HighWatermark},
		{&t.logEnd, before.LogEnd, after.LogEnd},
	}
	for i := len(fields) - 1; i >= 0; i-- {
		if f := fields[i]; f.to > f.from {
			f.variable.Store(f.to)
		}
	}
	for _, f := range fields {
		if f.to < f.from {
			f.variable.Store(f.to)
		}
	}
	return nil
}
