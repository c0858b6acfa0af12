package storage

import (
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/storage/internal/epochs"
)

// AssignEpochStartOffset records that a leader epoch starts at an offset (KIP-101). It replaces any
// epochs that start there or later, and ignores an epoch that is not the newest. It does not sync,
// and writes a small file only if the log does not use the journal.
func (l *Log) AssignEpochStartOffset(epoch int32, start int64) error {
	return l.update(func(local *localLog) error {
		history := local.epochs.history()
		if epoch <= history.Last() {
			return nil
		}
		local.epochs.set(history.Assign(epoch, start))
		return local.saveEpochs()
	})
}

// LastBatchEpoch returns the newest leader epoch that starts below the log end, or -1.
func (l *Log) LastBatchEpoch() int32 { return l.EpochAt(l.LogEndOffset() - 1) }

// LatestEpoch returns the newest leader epoch whose start the log has reached, even if that epoch
// has no records, or -1.
func (l *Log) LatestEpoch() int32 { return l.EpochAt(l.LogEndOffset()) }

// EpochAt returns the leader epoch that offset belongs to, or -1.
func (l *Log) EpochAt(offset int64) int32 { return l.local.epochs.history().At(offset) }

// EndOffsetForEpoch returns the largest leader epoch that is not above the given one, and the offset
// at which it ends (KIP-279). An epoch that is older than all known ones ends where the first of
// them starts. If no epoch is known, both results are -1.
func (l *Log) EndOffsetForEpoch(epoch int32) (found int32, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.local.epochs.history().EndOffsetFor(epoch, l.LogEndOffset())
}

// epochCache holds a log's leader epoch history, like Kafka's LeaderEpochFileCache. It changes under
// Log.mu, and the history can be read without a lock.
type epochCache struct {
	current atomic.Pointer[epochs.History]
	// notes is the serial number of the last epochNote, and stored that of the last one in the log's own files.
	notes  int64
	stored atomic.Int64
}

func (c *epochCache) history() epochs.History { return *c.current.Load() }

func (c *epochCache) set(history epochs.History) { c.current.Store(&history) }

// observe accounts for a batch that is appended to a log that ends at end. It reports false if the
// log already has records of a newer epoch.
func (c *epochCache) observe(b batch.Batch, end int64) bool {
	history := c.history()
	if n := len(history); n > 0 && history[n-1].Epoch == b.LeaderEpoch() && history[n-1].StartOffset <= end {
		return true
	}
	history, ok := history.Observe(b.LeaderEpoch(), b.BaseOffset(), end)
	if ok {
		c.set(history)
	}
	return ok
}

func (l *localLog) epochSnapshot() epochs.Snapshot {
	return epochs.Snapshot{History: l.epochs.history(), End: l.offsets.LogEnd()}
}

// saveEpochs makes a new epochNote. It follows every change of the history that is not checkpointed
// at once. A note that the journal takes reaches its file only with the next append, so that a change of
// leader opens no file of an idle log.
func (l *localLog) saveEpochs() error {
	l.epochs.notes++
	l.dirty.mark()
	// An unsynced log journals its epochs until its first checkpoint. Without any, it would pass for the
	// empty log of a replaced disk.
	stream := l.anyStream()
	if journaled := stream != nil && stream.AppendEpochs(frame.Seal(l.epochNote())); journaled && l.stream.Load() != nil {
		return nil
	}
	l.requireCheckpoint()
	return l.storeEpochNote()
}

func (l *localLog) epochNote() epochNote {
	return epochNote{l.epochs.notes, l.epochs.history().From(l.flushes.recoveryPoint.Load())}
}

// storeEpochNote writes the newest epochNote, unless the log's files have it. If the journal were lost, loading
// would otherwise cut off the batches of the newest epochs.
func (l *localLog) storeEpochNote() error {
	if l.epochs.stored.Load() >= l.epochs.notes {
		return nil
	}
	l.epochs.stored.Store(l.epochs.notes)
	return l.files.overwrite(epochFile, l.epochNote())
}
