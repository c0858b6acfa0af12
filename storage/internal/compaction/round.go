package compaction

import (
	"errors"
	"math"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/producers"
)

// Round decides the result of one pass over a log. The caller first gives the batches of the dirty
// part to MapKeys, and then every batch from the start of the log to Filter, in order.
type Round struct {
	transactions
	keys     *offsetMap
	from, to int64 // the dirty offsets; to is lowered if the keys do not fit into memory
	full     bool  // the map of keys has run out of room
	expiry   int64 // a delete horizon at or before this time has passed
	horizon  int64 // the delete horizon for batches that have none yet
	due      int64 // the earliest delete horizon that is still to come, or 0
	cleaned  int64 // Scope.Cleaned
	// keepEmpty holds the last offsets of the batches that are kept even when they have no records
	// left. They are those from which replicas learn each producer's sequence, and the round's
	// last, by which consumers reach the end.
	keepEmpty     map[int64]bool
	history       epochs.History
	decompression *batch.MemoryLimit
}

// Scope is what a round works on. Times are Unix milliseconds.
type Scope struct {
	From, To          int64 // the dirty offsets
	MaxKeys, Memory   int64 // the most keys that the dirty part can have, and the bytes to map them in
	Decompression     *batch.MemoryLimit
	Now               int64
	DeleteRetentionMs int64
	KeepTombstones    bool
	Cleaned           int64                  // the highest Tombstone of any earlier round, or -1
	KeepEmpty         map[int64]bool         // see Round.keepEmpty
	Aborts            []producers.AbortedTxn // those that begin below To, in order of first offset
	History           epochs.History
}

// NewRound prepares a round. It allocates no more memory than the scope's keys can need.
func NewRound(s Scope) *Round {
	expiry := s.Now
	if s.KeepTombstones {
		expiry = math.MinInt64
	}
	return &Round{
		transactions: newTransactions(s.Aborts),
		keys:         newOffsetMap(s.MaxKeys, s.Memory), from: s.From, to: s.To, expiry: expiry, keepEmpty: s.KeepEmpty,
		horizon: s.Now + min(s.DeleteRetentionMs, math.MaxInt64/2), history: s.History, cleaned: s.Cleaned,
		decompression: s.Decompression,
	}
}

// MapKeys records the keys of the next batch. If memory runs out, the round ends at that record.
func (r *Round) MapKeys(b batch.Batch) error {
	if _, aborted := r.AbortedTxn(b); aborted || r.full || b.Control() || b.LastOffset() < r.from {
		return nil
	}
	return r.decompression.Walk(b, func(record batch.Record) bool {
		if record.Key != nil && record.Offset >= r.from && !r.keys.put(record.Key, record.Offset) {
			r.full, r.to = true, record.Offset
		}
		return !r.full
	})
}

// End returns the offset from which the round changes nothing.
func (r *Round) End() int64 { return r.to }

// Progress returns what the round has achieved. It is valid once every batch below End is filtered.
func (r *Round) Progress() Progress {
	return Progress{FirstDirtyOffset: max(r.from, r.to), TombstonesDue: r.due, Unfinished: r.full}
}

// dueBy notes a delete horizon, after which another round is needed.
func (r *Round) dueBy(horizon int64) {
	if r.due == 0 || horizon < r.due {
		r.due = horizon
	}
}

// retainsEmpty reports whether a batch is kept even when it has no records left. Besides those in
// keepEmpty, the first batch of a leader epoch is kept. A replica that copies the log learns from it
// where the epoch before ends, and needs that, as a leader, to see that a follower has diverged.
func (r *Round) retainsEmpty(b batch.Batch) bool {
	before := max(r.history.At(b.BaseOffset()-1), 0) // No follower has records older than epoch 0.
	return r.keepEmpty[b.LastOffset()] || before < b.LeaderEpoch()
}

// Filtered is what compaction makes of one batch.
type Filtered struct {
	Batch   batch.Batch // nil if the whole batch is removed
	Changed bool
	// Tombstone is at or beyond the highest offset at which a tombstone or marker was removed, or -1.
	Tombstone int64
}

// Filter removes the superseded or aborted records and the expired tombstones of a batch.
func (r *Round) Filter(b batch.Batch) (Filtered, error) {
	result := Filtered{Batch: b, Tombstone: -1}
	switch {
	case b.BaseOffset() >= r.to:
		return result, nil
	case b.Control():
		return r.filterMarker(b)
	case b.Transactional():
		r.unmarked[b.ProducerID()] = true
	}
	_, aborted := r.AbortedTxn(b)
	// A tombstone may be removed only once all that it supersedes is gone. That is so if the round has
	// mapped the whole batch, because the batches before it are replaced no later than it is.
	mapped := b.LastOffset() < r.to
	horizon, hasHorizon := b.DeleteHorizon()
	expired := mapped && hasHorizon && horizon <= r.expiry
	kept, tombstones := int32(0), false
	keep := func(record batch.Record) bool {
		switch {
		case aborted:
			return false
		case record.Key == nil: // It is from before the topic was compacted, and nothing supersedes it.
		case r.keys.latest(record.Key) > record.Offset:
			return false
		case record.Value == nil && expired:
			result.Tombstone = record.Offset
			return false
		case record.Value == nil:
			tombstones = true
		}
		return true
	}
	err := r.decompression.Walk(b, func(record batch.Record) bool {
		if keep(record) {
			kept++
		}
		return true
	})
	if err != nil {
		return Filtered{}, err
	}

	if tombstones && mapped && hasHorizon {
		r.dueBy(horizon)
	} else if tombstones && mapped {
		// A batch that has no room for a delete horizon keeps its tombstones.
		if withHorizon, err := r.decompression.Filter(b, r.horizon, keep); !errors.Is(err, batch.ErrTooLarge) {
			r.dueBy(r.horizon)
			result.Batch, result.Changed = withHorizon, true
			return result, err
		}
	}
	switch {
	case kept == 0 && !r.retainsEmpty(b):
		result.Batch, result.Changed = nil, true
	case kept < b.Count():
		result.Changed = true
		result.Batch, err = r.decompression.Filter(b, 0, keep)
	}
	return result, err
}
