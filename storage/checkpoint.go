package storage

import (
	"errors"
	"slices"

	"github.com/ikada-io/ikada/storage/internal/segment"
)

// checkpoint moves the recovery point to the end of the log.
func (l *Log) checkpoint() error { return l.updateAndCheckpoint(func() {}) }

// updateAndCheckpoint makes a change under mu, and then makes it durable.
func (l *Log) updateAndCheckpoint(change func()) error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	l.mu.Lock()
	change()
	l.mu.Unlock()
	return l.checkpointWith(nil)
}

// checkpointWith takes a checkpoint while appends go on. The caller holds checkpointMu. If edit is
// not nil, it adds a change that the caller makes in memory only once it is durable.
func (l *Log) checkpointWith(edit func(*checkpointState)) error {
	var c *pendingCheckpoint
	err := l.update(func(local *localLog) (err error) {
		c, err = local.beginCheckpoint()
		return err
	})
	if err != nil {
		return err
	}
	if edit != nil {
		edit(&c.state)
	}
	return l.fail(l.local.finishCheckpoint(c))
}

// pendingCheckpoint is a checkpoint's content, with the syncs that must come before it is written.
type pendingCheckpoint struct {
	state   checkpointState
	flush   flushPlan
	indexes map[*segment.Segment]segment.Indexes // those that have changed
}

// beginCheckpoint captures the log's state. The caller holds Log.mu, and holds Log.checkpointMu
// until finishCheckpoint returns.
func (l *localLog) beginCheckpoint() (*pendingCheckpoint, error) {
	l.joinOrLeaveJournal()
	end := l.offsets.LogEnd()
	c := &pendingCheckpoint{
		flush: l.beginFlush(), indexes: map[*segment.Segment]segment.Indexes{},
		state: checkpointState{
			TopicID: l.id.TopicID, LogStartOffset: l.offsets.LogStart(), HighWatermark: l.offsets.HighWatermark(),
			History: l.epochs.history(), EpochNotes: l.epochs.notes, Producers: l.producers.SnapshotBelow(end),
			Progress: l.cleaning.progress, CleanedOffset: l.cleaning.cleanedOffset.Load(),
			FirstCorruptOffset: l.corruption.offset.Load(), FlushesAll: l.flushes.beforeEveryAck, MovedAt: l.movedAt,
		},
	}
	if stream := c.flush.stream; stream != nil {
		c.state.Journal = &journalPosition{stream.JournalID(), stream.Key(), c.flush.mark.Sequence, l.id.dirName()}
	}
	for _, s := range l.segments.list {
		saved, changed, err := s.Save()
		if err != nil {
			return nil, err
		}
		c.state.Segments = append(c.state.Segments, saved)
		if changed {
			c.indexes[s] = saved.Indexes
		}
	}
	l.flushes.needsCheckpoint = false
	l.flushes.noteUnsyncedSince.Store(0)
	l.dirty.reset(c.state.HighWatermark)
	return c, nil
}

// finishCheckpoint syncs what the checkpoint lists, and then writes it. It does not need Log.mu.
func (l *localLog) finishCheckpoint(c *pendingCheckpoint) error {
	if err := l.flushes.sync(c.flush, l.files); err != nil {
		return err
	}
	for s, indexes := range c.indexes {
		if err := s.SyncIndexes(indexes); err != nil {
			return err
		}
	}
	if err := l.files.writeCheckpoint(&c.state); err != nil {
		return err
	}
	l.onCheckpointDurable(c)
	return nil
}

// onCheckpointDurable lets the batches count as flushed. They do not before, because loading cuts off those
// whose leader epoch was not saved.
func (l *localLog) onCheckpointDurable(c *pendingCheckpoint) {
	l.flushes.neverCheckpointed.Store(false)
	if c.flush.stream != nil {
		c.flush.stream.Checkpointed(c.flush.mark)
	} else {
		l.flushes.flushed.Store(c.flush.end.Offset)
	}
	if left := l.leaving.Swap(nil); left != nil {
		left.Release()
		left.Delete()
	}
	l.flushes.synced.Store(c.flush.end.Offset)
	l.flushes.recoveryPoint.Store(c.state.recoveryPoint())
	// An append that stores a later note meanwhile only has to store it again.
	l.epochs.stored.Store(c.state.EpochNotes)
}

// checkpoint is both halves at once, for a caller that has the log to itself.
func (l *localLog) checkpoint() error {
	c, err := l.beginCheckpoint()
	if err != nil {
		return err
	}
	return l.finishCheckpoint(c)
}

// saveForClose makes everything durable. It writes nothing for a log that has not changed.
func (l *localLog) saveForClose() error {
	err := l.segments.active().ReleaseBuffers()
	switch {
	case l.hasUnsavedChanges():
		return errors.Join(err, l.checkpoint())
	case l.flushes.dirChanged:
		return errors.Join(err, l.flushes.sync(l.beginFlush(), l.files))
	}
	return err
}

func (l *localLog) hasUnsavedChanges() bool {
	stream := l.stream.Load()
	return l.dirty.unsaved(l.offsets.HighWatermark()) || slices.ContainsFunc(l.segments.list, (*segment.Segment).Unsaved) ||
		stream != nil && stream.NeedsCheckpoint()
}
