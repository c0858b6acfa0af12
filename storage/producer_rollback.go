package storage

import (
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// producerRollback computes the producers' state of a log that is being truncated.
type producerRollback struct {
	files logFiles
	// segments are those that the truncation keeps.
	segments segment.List
	// current is the state before the truncation.
	current       *producers.StateManager
	cleanedOffset int64
}

// stateAt returns the state of a log that ends at end. It replays the batches after the nearest snapshot.
func (r producerRollback) stateAt(end, now int64) (producers.StateManager, error) {
	snapshot, from, err := r.latestSnapshot(end)
	if err != nil {
		return producers.StateManager{}, err
	}
	state := producers.Restore(snapshot)
	for _, s := range r.segments {
		if s.Info().NextOffset <= from {
			continue
		}
		err := replayProducers(s, from, &state, now, func(producers.AbortedTxn) {})
		if isCorruption(err) {
			// What the current state knows about the offsets below end is correct, if incomplete.
			return producers.Restore(r.current.SnapshotBelow(end)), nil
		}
		if err != nil {
			return producers.StateManager{}, err
		}
	}
	return state, nil
}

// latestSnapshot returns the newest usable state that was saved at or below end, and its offset. It
// comes from the checkpoint or from a segment's .producers file.
func (r producerRollback) latestSnapshot(end int64) ([]producers.Producer, int64, error) {
	saved, err := r.files.readCheckpoint()
	if err != nil && !isMissingOrCorrupt(err) {
		return nil, 0, err
	}
	usable, from := err == nil && saved.recoveryPoint() <= end, end
	for _, s := range slices.Backward(r.segments) {
		if from = s.BaseOffset(); usable && saved.recoveryPoint() >= from {
			return saved.Producers, saved.recoveryPoint(), nil
		}
		if !s.Info().HasProducers {
			return nil, from, nil
		}
		snapshot, err := r.files.readProducers(from)
		// If compaction has since removed the marker of an open transaction, no replay would end it.
		outdated := r.cleanedOffset >= from && slices.ContainsFunc(snapshot, func(p producers.Producer) bool { return p.CurrentTxnFirstOffset != nil })
		if !isMissingOrCorrupt(err) && !outdated {
			return snapshot, from, err
		}
	}
	return r.current.SnapshotBelow(from), from, nil
}

// replayProducers applies a segment's batches from an offset on to state, and calls onAbort for each
// transaction that they abort.
func replayProducers(s *segment.Segment, from int64, state *producers.StateManager, now int64, onAbort func(producers.AbortedTxn)) error {
	scan, err := s.ScanFrom(from, epochs.Snapshot{})
	if err != nil {
		return err
	}
	defer scan.Close()
	return scan.Each(func(b batch.Batch) error {
		if txn, aborted := state.Update(b, now); aborted {
			onAbort(txn)
		}
		return nil
	})
}
