// Package inflight is the state machine of a share partition (KIP-932): what one share group has
// done with the records of one partition. It does no I/O, and takes the time as an argument.
//
// A record is in flight from when it is first acquired until it is finished, which covers Kafka's
// states Acknowledged and Archived:
//
//	available --Acquire--> acquired --accept, gap------------------------> finished
//	    ^                     |  |                                            ^
//	    +--release, timeout---+  +--reject, last delivery--> archiving -------+
//
// A [Partition] keeps only the records in flight, as ranges. Finished records, gaps and transaction
// markers take no room, so the state stays small however far apart its oldest and newest records are.
package inflight

import (
	"math"
	"time"
)

// Rules are the group's settings that a Partition follows. They may change from call to call.
type Rules struct {
	LockDuration  time.Duration
	DeliveryLimit int16
	// MaxInFlight is the number of records in flight at which no new ones are acquired.
	MaxInFlight int64
	// DeadLetters keeps rejected and exhausted records until Archived is called for them.
	DeadLetters bool
}

// Span is the offsets from First to Last, both included.
type Span struct{ First, Last int64 }

var everything = []Span{{0, math.MaxInt64}}

// run is a Range with its lock, which is zero unless the records are acquired.
type run struct {
	Range
	lock
}

type lock struct {
	member   string
	deadline time.Time
}

// Partition is the state of one share partition. It is not safe for concurrent use.
type Partition struct {
	// next is the first offset that has never been in flight.
	next int64
	// runs are in order and below next. count is the number of offsets in them.
	runs  []run
	count int64
}

// Restore returns a Partition that continues from stored progress.
func Restore(stored Progress) *Partition {
	p := &Partition{next: stored.Next}
	for _, r := range stored.Ranges {
		p.add(run{Range: r})
	}
	return p
}

// Progress returns what must be stored. Locks are not stored, so acquired records appear as they were
// before: a delivery that a change of leader cuts short does not count towards the limit.
func (p *Partition) Progress() Progress {
	var unlocked Partition
	for _, r := range p.runs {
		if r.State == acquired {
			r.State, r.Deliveries, r.lock = Available, r.Deliveries-1, lock{}
		}
		unlocked.add(r)
	}
	progress := Progress{Next: p.next}
	for _, r := range unlocked.runs {
		progress.Ranges = append(progress.Ranges, r.Range)
	}
	return progress
}

// add appends a run, unless it is finished, and joins it to the last one if they differ in nothing else.
func (p *Partition) add(r run) {
	if r.State == finished {
		return
	}
	p.count += r.size()
	if n := len(p.runs); n > 0 {
		if last := &p.runs[n-1]; last.Last+1 == r.First && last.State == r.State && last.Deliveries == r.Deliveries && last.lock == r.lock {
			last.Last = r.Last
			return
		}
	}
	p.runs = append(p.runs, r)
}

// change calls update for each part of a run that lies in one of the spans, with the index of that
// span. The spans must be in order and must not overlap. update must leave the offsets alone.
func (p *Partition) change(spans []Span, update func(span int, part *run)) {
	if len(spans) == 0 {
		return
	}
	old, i := p.runs, 0
	p.runs, p.count = make([]run, 0, len(old)+2), 0
	for _, rest := range old {
		for rest.First <= rest.Last {
			for i < len(spans) && spans[i].Last < rest.First {
				i++
			}
			part := rest
			switch {
			case i == len(spans):
			case rest.First < spans[i].First:
				part.Last = min(rest.Last, spans[i].First-1)
			default:
				part.Last = min(rest.Last, spans[i].Last)
				update(i, &part)
			}
			p.add(part)
			rest.First = part.Last + 1
		}
	}
}

// release ends a delivery that did not succeed.
func (r *run) release(rules Rules) {
	if r.Deliveries >= rules.DeliveryLimit {
		r.archive(Exhausted, rules)
	} else {
		r.State, r.lock = Available, lock{}
	}
}

func (r *run) archive(cause State, rules Rules) {
	if r.State, r.lock = finished, (lock{}); rules.DeadLetters {
		r.State = cause
	}
}

// releaseIf releases the acquired records whose lock matches, and reports whether there were any.
func (p *Partition) releaseIf(matches func(lock) bool, rules Rules) (released bool) {
	p.change(everything, func(_ int, r *run) {
		if r.State == acquired && matches(r.lock) {
			r.release(rules)
			released = true
		}
	})
	return released
}

// ReleaseMember releases all that a member has acquired, and reports whether there was anything.
func (p *Partition) ReleaseMember(member string, rules Rules) bool {
	return p.releaseIf(func(l lock) bool { return l.member == member }, rules)
}

// Expire releases the records whose locks have run out, and reports whether there were any.
func (p *Partition) Expire(now time.Time, rules Rules) bool {
	return p.releaseIf(func(l lock) bool { return !now.Before(l.deadline) }, rules)
}

// NextExpiry returns when the first lock runs out. It reports false if nothing is acquired.
func (p *Partition) NextExpiry() (first time.Time, found bool) {
	for _, r := range p.runs {
		if r.State == acquired && (!found || r.deadline.Before(first)) {
			first, found = r.deadline, true
		}
	}
	return first, found
}

// AdvanceLogStart finishes the available records below the log start offset, which retention has
// deleted. Acquired ones can still be acknowledged. It reports whether anything changed.
func (p *Partition) AdvanceLogStart(logStart int64) bool {
	if logStart <= p.startOffset() {
		return false
	}
	next, count := p.next, p.count
	p.next = max(p.next, logStart)
	p.finishAvailable([]Span{{0, logStart - 1}})
	return p.next != next || p.count != count
}

func (p *Partition) finishAvailable(spans []Span) {
	p.change(spans, func(_ int, r *run) {
		if r.State == Available {
			r.State = finished
		}
	})
}

func (p *Partition) startOffset() int64 {
	if len(p.runs) > 0 {
		return p.runs[0].First
	}
	return p.next
}

// Archiving returns the records that wait for the dead-letter topic, in order.
func (p *Partition) Archiving() (ranges []Range) {
	for _, r := range p.runs {
		if r.Archiving() {
			ranges = append(ranges, r.Range)
		}
	}
	return ranges
}

// Archived finishes records that Archiving has returned.
func (p *Partition) Archived(spans []Span) {
	p.change(spans, func(_ int, r *run) { r.State = finished })
}
