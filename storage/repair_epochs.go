package storage

import (
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// A log that has lost its checkpoint derives its epoch history from its sound batches. So where a corrupt range
// lies between batches of different leader epochs, it does not know which epochs began there, or where. It
// tells no follower where such an epoch ends, and its repair learns the epochs from the restored batches.

// CanCompareEpoch reports whether the epoch history can tell if a follower has diverged, whose log ends at
// an offset in the given epoch. Only a repair or retention turns the answer from false to true.
func (l *Log) CanCompareEpoch(epoch int32, followerEnd int64) bool {
	if !l.local.corruption.isStateLost() {
		return true
	}
	readableBefore := func(offset int64) bool {
		if offset <= l.LogStartOffset() {
			return true
		}
		slice, err := l.Read(offset-1, l.LogEndOffset(), 1, true)
		slice.Release()
		return err == nil
	}
	found, end := l.EndOffsetForEpoch(epoch)
	return readableBefore(end) || found == epoch && followerEnd <= end && readableBefore(followerEnd)
}

// EpochBounds describes a log around offsets whose leader epochs it does not know, so that another replica can
// tell whether its own batches there are the same. It is sent between brokers, hence the CBOR keys.
type EpochBounds struct {
	// Before is the epoch of the offset before those asked for, or -1.
	Before int32 `cbor:"1,keyasint"`
	// Later is the log's history from its next sound batch on. It is not empty.
	Later epochs.History `cbor:"2,keyasint"`
	// Unproven also asks for batches that are only likely to be the same, because the alternative is to give
	// their offsets up.
	Unproven bool `cbor:"3,keyasint,omitempty"`
}

// sharedEnd returns the offset below which this log's batches can replace those that a query asks for. Two logs
// that have the same epoch are the same up to its start. Without a later epoch in common, the log must continue
// the asker's and be committed. If it ends too early to have such an epoch, the rest is at least not refuted.
func (l *Log) sharedEnd(v view, q SoundBatchesQuery) int64 {
	bounds, history := q.Bounds, v.epochs.History
	switch {
	case bounds == nil || len(bounds.Later) == 0 || history.SharesEpoch(bounds.Later):
		return q.To
	case bounds.Before != epochs.None && bounds.Before != history.At(q.From-1):
		return q.From
	case bounds.Unproven && v.epochs.End <= bounds.Later[0].StartOffset:
		return q.To
	}
	return min(q.To, l.HighWatermark())
}

// laterEpochs returns EpochBounds.Later for a corrupt range. It is empty if the epoch history can be trusted.
func (r *repair) laterEpochs(c segment.CorruptRange) (epochs.History, error) {
	v := r.view
	if !v.stateLost {
		return nil, nil
	}
	next := v.epochs.End
	err := v.visit(c.End.Offset, segment.Visitor{
		Sound: func(b batch.Batch) error {
			if b.LastOffset() < c.End.Offset {
				return nil
			}
			next = min(next, b.LastOffset())
			return errEnough
		},
		Corrupt: func(segment.CorruptRange) error { return nil },
	})
	return v.epochs.History.From(next + 1), err
}

// boundsAt returns nil if the offsets from the given one up to the next sound batch are all of one epoch.
func (r *repair) boundsAt(offset int64, later epochs.History) *EpochBounds {
	if len(later) == 0 || later[0].Epoch == r.history.At(offset) {
		return nil
	}
	return &EpochBounds{Before: r.history.At(offset - 1), Later: later}
}

// fitsEpoch reports whether a batch that answers a query has an epoch that this log can have had there.
func (r *repair) fitsEpoch(b batch.Batch, bounds *EpochBounds) bool {
	known := r.history.At(b.LastOffset())
	return b.LeaderEpoch() == known || bounds != nil && known < b.LeaderEpoch() && b.LeaderEpoch() <= bounds.Later[0].Epoch
}

// learnEpoch accounts for a batch that is restored in a corrupt range.
func (r *repair) learnEpoch(b batch.Batch, c segment.CorruptRange) {
	if b.LeaderEpoch() != r.history.At(b.LastOffset()) {
		entry := epochs.Entry{Epoch: b.LeaderEpoch(), StartOffset: max(b.BaseOffset(), c.At.Offset)}
		r.learned, r.history = append(r.learned, entry), r.history.Insert(entry)
		r.planner.SetHistory(r.history)
	}
}

// withLearned returns the log's present history with the epochs that the survey has learned.
func (r *repair) withLearned(history epochs.History) epochs.History {
	for _, entry := range r.learned {
		history = history.Insert(entry)
	}
	return history
}
