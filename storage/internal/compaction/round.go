package compaction

import (
	"math"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/producers"
)

// Round is one pass over a log. It first learns the latest offset of each key in the dirty part,
// then sifts every batch from the start of the log, in order.
type Round struct {
	transactions
	keys     *offsetMap
	from, to int64 // the dirty offsets that it has learned, or still hopes to
	full     bool
	expiry   int64 // the latest horizon that has passed
	horizon  int64 // for the tombstones it meets first
	due      int64
	cleaned  int64
	// keepEmpty holds the last offsets of the batches that stay even with no records: a producer's
	// newest, from which replicas learn its sequence, and the round's last, by which readers
	// reach the end.
	keepEmpty     map[int64]bool
	history       epochs.History
	decompression *batch.MemoryLimit
}

// Scope is what a round works on. Times are Unix milliseconds.
type Scope struct {
	From, To          int64 // the dirty offsets
	MaxKeys, Memory   int64
	Decompression     *batch.MemoryLimit
	Now               int64
	DeleteRetentionMs int64
	KeepTombstones    bool
	Cleaned           int64                  // the highest Tombstone of any earlier round, or -1
	KeepEmpty         map[int64]bool         // by last offset
	Aborts            []producers.AbortedTxn // that begin below To, in that order
	History           epochs.History
}

// NewRound allocates no more than the scope can need.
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

// MapKeys notes the keys of the next batch. When memory runs out the round ends at that record.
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

// End is the offset from which the round changes nothing.
func (r *Round) End() int64 { return r.to }

// Progress is valid once every batch below End has been sifted.
func (r *Round) Progress() Progress {
	return Progress{FirstDirtyOffset: max(r.from, r.to), TombstonesDue: r.due, Unfinished: r.full}
}

func (r *Round) dueBy(horizon int64) {
	if r.due == 0 || horizon < r.due {
		r.due = horizon
	}
}

// retainsEmpty reports whether a batch is kept even with no records. An epoch's first is, because a replica
// learns from it where the epoch before ends, and would otherwise miss a follower's divergent tail.
func (r *Round) retainsEmpty(b batch.Batch) bool {
	before := max(r.history.At(b.BaseOffset()-1), 0) // no tail is older than epoch 0
	return r.keepEmpty[b.LastOffset()] || before < b.LeaderEpoch()
}

// Filtered is what becomes of one batch.
type Filtered struct {
	Batch   batch.Batch // nil if it goes altogether
	Changed bool
	// Tombstone is at or past the highest offset at which a tombstone or marker expired, or -1.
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
	// A tombstone may go only once all that it supersedes has gone. That holds for a batch that
	// the round has learned whole, because the batches before it are replaced no later than it is.
	mapped := b.LastOffset() < r.to
	horizon, dated := b.DeleteHorizon()
	expired := mapped && dated && horizon <= r.expiry
	kept, tombstones := int32(0), false
	keep := func(record batch.Record) bool {
		switch {
		case aborted:
			return false
		case record.Key == nil: // from before the topic was compacted; nothing supersedes it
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

	var newHorizon int64
	if tombstones && mapped {
		if !dated {
			horizon, newHorizon = r.horizon, r.horizon
		}
		r.dueBy(horizon)
	}
	switch {
	case kept == 0 && !r.retainsEmpty(b):
		result.Batch, result.Changed = nil, true
	case kept < b.Count() || newHorizon != 0:
		result.Changed = true
		result.Batch, err = r.decompression.Filter(b, newHorizon, keep)
	}
	return result, err
}
