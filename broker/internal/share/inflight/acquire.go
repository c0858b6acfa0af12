package inflight

import "time"

// maxOvershoot is how many records a fetch may acquire beyond its limits in order to finish a batch.
// It bounds the state, however many records a producer puts in one batch.
const maxOvershoot = 10_000

// Demand is what a consumer asks for.
type Demand struct {
	Member     string
	MaxRecords int64
	// Strict forbids acquiring more than MaxRecords in order to finish a batch (KIP-1206).
	Strict bool
}

// Contents describes a stretch of the log that has been read.
type Contents struct {
	Span
	// Deliverable has the offsets of the batches that consumers may see, in order and within Span. The
	// other offsets are those of compacted batches, transaction markers and aborted transactions.
	Deliverable []Span
}

// Plan returns the offsets that the next call of Acquire needs to know about, in a log that can be
// read below the offset readable. It reports false if there is nothing to acquire.
func (p *Partition) Plan(maxRecords, readable int64, rules Rules) (wanted Span, ok bool) {
	limit := min(maxRecords, rules.MaxInFlight)
	include := func(first, last int64) {
		if !ok {
			wanted.First = first
		}
		if last = min(last, readable-1, wanted.First+limit-1); first <= last {
			wanted.Last, ok = last, true
		}
	}
	for _, r := range p.runs {
		if r.State != Available {
			continue
		}
		if size := retrySize(r.Range, maxRecords, rules); size > 0 {
			if !ok {
				include(r.First, r.First+size-1)
			}
			return wanted, ok
		}
		include(r.First, r.Last)
	}
	include(p.next, p.next+rules.MaxInFlight-p.count-1)
	return wanted, ok
}

// retrySize returns how many of the records may be delivered together, with no others, or 0 if they
// need no such care. Once records have used half of their deliveries, they go out in ever smaller groups,
// and alone at the last. A record that crashes its consumer then exhausts no deliveries but its own.
func retrySize(r Range, maxRecords int64, rules Rules) int64 {
	from := max(2, (rules.DeliveryLimit+1)/2)
	switch {
	case r.Deliveries < from:
		return 0
	case r.Deliveries >= rules.DeliveryLimit-1:
		return 1
	}
	return max(1, min(r.size(), maxRecords)>>(r.Deliveries-from+1))
}

// Acquire locks records for a member, and returns them with their delivery counts. The contents must
// start at the first offset of a Plan, and may end before or after its last.
//
// Offsets that cannot be delivered are finished, and skipped reports whether there were any.
func (p *Partition) Acquire(demand Demand, log Contents, now time.Time, rules Rules) (taken []Range, skipped bool) {
	count := p.count
	p.finishAvailable(log.undeliverable())
	skipped = p.count != count

	overshoot := int64(maxOvershoot)
	if demand.Strict {
		overshoot = 0
	}
	chosen, budget := p.chooseAvailable(log.Span, demand.MaxRecords, demand.MaxRecords+overshoot, rules)
	if room := rules.MaxInFlight - p.count; room > 0 && budget > 0 && log.First <= p.next {
		next, count := p.next, p.count
		chosen = append(chosen, p.admit(log, min(budget, room+overshoot))...)
		skipped = skipped || p.next-next > p.count-count
	}

	held := lock{demand.Member, now.Add(rules.LockDuration)}
	p.change(chosen, func(_ int, r *run) {
		r.State, r.Deliveries, r.lock = acquired, r.Deliveries+1, held
		if n := len(taken); n > 0 && taken[n-1].Last+1 == r.First && taken[n-1].Deliveries == r.Deliveries {
			taken[n-1].Last = r.Last
		} else {
			taken = append(taken, Range{First: r.First, Last: r.Last, Deliveries: r.Deliveries})
		}
	})
	return taken, skipped
}

// chooseAvailable picks at most budget records to deliver again, and returns how many new records may
// go with them.
func (p *Partition) chooseAvailable(within Span, maxRecords, budget int64, rules Rules) (chosen []Span, left int64) {
	for _, r := range p.runs {
		first, last := max(r.First, within.First), min(r.Last, within.Last)
		if r.State != Available || first > last || budget == 0 {
			continue
		}
		if size := retrySize(r.Range, maxRecords, rules); size > 0 {
			if len(chosen) == 0 {
				chosen = []Span{{first, min(last, first+size-1)}}
			}
			return chosen, 0
		}
		last = min(last, first+budget-1)
		chosen, budget = append(chosen, Span{first, last}), budget-(last-first+1)
	}
	return chosen, budget
}

// admit puts at most budget new records in flight, as available, and returns them.
func (p *Partition) admit(log Contents, budget int64) (admitted []Span) {
	for _, s := range log.Deliverable {
		if s.First = max(s.First, p.next); s.First > s.Last {
			continue
		}
		s.Last = min(s.Last, s.First+budget-1)
		r := Range{First: s.First, Last: s.Last}
		p.add(run{Range: r})
		admitted, p.next = append(admitted, s), s.Last+1
		if budget -= r.size(); budget == 0 {
			return admitted
		}
	}
	p.next = max(p.next, log.Last+1)
	return admitted
}

func (c Contents) undeliverable() (gaps []Span) {
	at := c.First
	for _, s := range c.Deliverable {
		if at < s.First {
			gaps = append(gaps, Span{at, s.First - 1})
		}
		at = s.Last + 1
	}
	if at <= c.Last {
		gaps = append(gaps, Span{at, c.Last})
	}
	return gaps
}
