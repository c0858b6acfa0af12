package storage

import (
	"sync"
	"sync/atomic"

	"github.com/ikada-io/ikada/storage/internal/compaction"
)

// cleaningState is what a log remembers about its compaction.
type cleaningState struct {
	progress compaction.Progress
	// cleanedOffset is described at Log.CleanedOffset. It changes under Log.checkpointMu.
	cleanedOffset  atomic.Int64
	keepTombstones atomic.Bool
	// rewriting is held by a round of compaction or by a repair, whose cleaned segments would have the
	// same names. Neither waits for it.
	rewriting sync.Mutex
}

func (c *cleaningState) raiseCleanedOffset(offset int64) {
	c.cleanedOffset.Store(max(c.cleanedOffset.Load(), offset))
}

// CleanedOffset returns an offset at or beyond every tombstone and transaction marker that
// compaction has removed, or -1. A follower that has not reached it may have missed one of them.
func (l *Log) CleanedOffset() int64 { return l.local.cleaning.cleanedOffset.Load() }

// RaiseCleanedOffset durably takes over the CleanedOffset of the log that this one is copied from.
func (l *Log) RaiseCleanedOffset(offset int64) error {
	if offset <= l.CleanedOffset() {
		return nil
	}
	return l.updateAndCheckpoint(func() { l.local.cleaning.raiseCleanedOffset(offset) })
}

// LowerCleanedOffset durably takes back the part of RaiseCleanedOffset that concerns the offsets yet to be copied, before
// they come from a log with a lower CleanedOffset. That log may still remove tombstones there, which this one must notice.
func (l *Log) LowerCleanedOffset(offset int64) error {
	if offset = max(offset, l.LogEndOffset()-1); offset >= l.CleanedOffset() {
		return nil
	}
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if err := l.checkpointWith(func(s *checkpointState) { s.CleanedOffset = offset }); err != nil {
		return err
	}
	l.local.cleaning.cleanedOffset.Store(offset)
	return nil
}

// KeepTombstones suspends or resumes the removal of tombstones and transaction markers. The rest of
// compaction goes on.
func (l *Log) KeepTombstones(keep bool) { l.local.cleaning.keepTombstones.Store(keep) }
