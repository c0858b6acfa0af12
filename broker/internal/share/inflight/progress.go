package inflight

// State is the state of a record that is in flight. The values are stored, and so must never change.
type State int8

const (
	// Available records can be acquired again.
	Available State = 0
	// Rejected and Exhausted records are in Kafka's state Archiving: they wait to be written to the
	// dead-letter topic. The first were rejected by a consumer, and the second reached the delivery limit.
	Rejected  State = 1
	Exhausted State = 2

	// These two are never stored.
	acquired State = -1
	finished State = -2
)

// Range is a run of consecutive offsets that have the same state and delivery count.
type Range struct {
	First      int64 `cbor:"1,keyasint"`
	Last       int64 `cbor:"2,keyasint"`
	State      State `cbor:"3,keyasint,omitempty"`
	Deliveries int16 `cbor:"4,keyasint,omitempty"`
}

func (r Range) size() int64 { return r.Last - r.First + 1 }

// Archiving reports whether the records wait for the dead-letter topic.
func (r Range) Archiving() bool { return r.State == Rejected || r.State == Exhausted }

// Progress is the durable part of a Partition. Every offset below Next is finished unless one of the
// Ranges holds it, and no offset from Next on is.
type Progress struct {
	Next int64 `cbor:"1,keyasint"`
	// Ranges are in order, and do not overlap.
	Ranges []Range `cbor:"2,keyasint,omitempty"`
}

// StartOffset returns the first offset that is not finished.
func (p Progress) StartOffset() int64 {
	if len(p.Ranges) > 0 {
		return p.Ranges[0].First
	}
	return p.Next
}

// Lag returns how many offsets are not finished, in a log with the given high watermark.
func (p Progress) Lag(highWatermark int64) int64 {
	lag := max(0, highWatermark-p.Next)
	for _, r := range p.Ranges {
		lag += r.size()
	}
	return lag
}

// Truncated returns the progress without the offsets from end on. After an unclean election, those
// offsets belong to other records than the ones that were delivered.
func (p Progress) Truncated(end int64) Progress {
	kept := Progress{Next: min(p.Next, end)}
	for _, r := range p.Ranges {
		if r.Last = min(r.Last, end-1); r.First <= r.Last {
			kept.Ranges = append(kept.Ranges, r)
		}
	}
	return kept
}
