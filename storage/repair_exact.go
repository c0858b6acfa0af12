package storage

import (
	"cmp"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// Replicas are compacted at different times, so another may have records that this log has removed, and be
// unable to say whether a gap held any. Neither matters if it has exactly the batches that were here.

// restoreExactly passes on the very batches that a corrupt range had. It reports false, and has passed on
// none, unless the segment can tell which those are and the other replicas have them all.
func (r *repair) restoreExactly(s *segment.Segment, c segment.CorruptRange, restored func(batch.Batch) error) (found bool, err error) {
	if compacted := c.At.Offset < r.query.CompactedOffset || s.Info().Sparse; !compacted || r.view.stateLost {
		return false, nil
	}
	if found, err = r.fillSlots(s, c, func(batch.Batch) error { return r.checkWanted() }); !found {
		return false, err
	}
	if found, err = r.fillSlots(s, c, restored); !found {
		err = cmp.Or(err, error(errRepairInterrupted))
	}
	return true, err
}

// mayHaveHeld returns a test of whether a corrupt range may have had a batch at some of its offsets. If
// the range is one batch between gaps, that is so only where that batch was.
func (r *repair) mayHaveHeld(s *segment.Segment, c segment.CorruptRange) func(OffsetRange) bool {
	var slots *segment.Slots
	info := s.Info()
	if c.OneBatch && info.GapsIndexed && !r.view.stateLost {
		slots = s.SlotsOf(c)
	}
	if slots == nil {
		return func(OffsetRange) bool { return true }
	}
	defer slots.Close()
	held := slots.Next()
	return func(offsets OffsetRange) bool {
		return offsets.From <= held && held < offsets.To || offsets.To == info.NextOffset
	}
}

func (r *repair) fillSlots(s *segment.Segment, c segment.CorruptRange, restored func(batch.Batch) error) (full bool, err error) {
	slots := s.SlotsOf(c)
	if slots == nil {
		return false, nil
	}
	defer slots.Close()
	reached := c.At.Offset
	for i := 0; i < len(r.Replicas) && !slots.Full(); i++ {
		data, err := r.Replicas[i](SoundBatchesQuery{From: slots.Next(), To: c.End.Offset, CleanedOffset: none})
		if err != nil || checkCRCs(data) != nil {
			continue // If that replica is needed, restore reports the error.
		}
		for ; len(data) > 0 && !slots.Full(); data = data[batch.Batch(data).Size():] {
			b := batch.Batch(data[:batch.Batch(data).Size()])
			if b.LastOffset() < slots.Next() {
				continue
			}
			if b.LastOffset() >= c.End.Offset || b.LeaderEpoch() != r.view.epochs.At(b.LastOffset()) || !slots.Fill(b) {
				break
			}
			if err := restored(b); err != nil {
				return false, err
			}
			i, reached = -1, b.LastOffset()+1 // Any replica may have the next.
		}
	}
	// A segment never ends in a gap, so a file that is too short has had more than its bytes show.
	return slots.Full() && (c.End.Position < s.Info().Size || reached == c.End.Offset), nil
}
