package storage

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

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

// dirtyState describes what has changed in a log since its last checkpoint. The fields are atomic
// because the checkpointer reads them without the log's lock. If it sees a mix of old and new
// values, the worst result is a needless checkpoint, or one that comes a round late.
type dirtyState struct {
	now func() time.Time
	// onChange asks the checkpointer to watch the log.
	onChange func()

	since              atomic.Int64 // the time of the first unsaved change, or 0
	lastAppend         atomic.Int64 // the time of the last append, or 0 once the log is idle
	replayBytes        atomic.Int64 // the bytes of batches past the recovery point
	savedHighWatermark atomic.Int64
	// writtenBackAt is the time of the last writeback, and writtenBackBytes what replayBytes was then.
	writtenBackAt, writtenBackBytes atomic.Int64
	// urgent asks for a checkpoint in the checkpointer's next round.
	urgent atomic.Bool
}

// mark notes a change that the next checkpoint should save.
func (d *dirtyState) mark() {
	if d.since.Load() == 0 {
		d.since.Store(d.now().UnixMilli())
	}
	d.onChange()
}

func (d *dirtyState) onAppend(size, now int64) {
	d.replayBytes.Add(size)
	d.lastAppend.Store(now)
	d.mark()
}

// noteHighWatermark marks the log if its high watermark has moved. The checkpointer calls it, which
// spares the produce path a look at the clock.
func (d *dirtyState) noteHighWatermark(highWatermark int64) {
	if highWatermark != d.savedHighWatermark.Load() {
		d.mark()
	}
}

// reset follows the capture of a checkpoint.
func (d *dirtyState) reset(highWatermark int64) {
	d.savedHighWatermark.Store(highWatermark)
	d.urgent.Store(false)
	d.since.Store(0)
	d.replayBytes.Store(0)
	d.writtenBackBytes.Store(0)
}

func (d *dirtyState) onWriteback() {
	d.writtenBackAt.Store(d.now().UnixMilli())
	d.writtenBackBytes.Store(d.replayBytes.Load())
}

// dueForWriteback reports whether enough bytes have waited long enough to be written back.
func (d *dirtyState) dueForWriteback(now int64) bool {
	return d.replayBytes.Load()-d.writtenBackBytes.Load() >= pacedReplayBytes &&
		now-max(d.since.Load(), d.writtenBackAt.Load()) >= writebackAfter.Milliseconds()
}

func (d *dirtyState) unsaved(highWatermark int64) bool {
	return d.since.Load() != 0 || d.savedHighWatermark.Load() != highWatermark
}

// dueByAge reports whether the unsaved changes have waited long enough for a checkpoint.
func (d *dirtyState) dueByAge(now int64) bool {
	since := d.since.Load()
	if since == 0 {
		return false
	}
	if d.replayBytes.Load() < smallReplayBytes {
		return now-since >= smallCheckpointAfter.Milliseconds()
	}
	return now-since >= checkpointAfter.Milliseconds() || now-d.lastAppend.Load() >= checkpointAfterQuiet.Milliseconds()
}

// becameIdle reports whether the log still holds buffers although its last append is long past.
func (d *dirtyState) becameIdle(now int64) bool {
	last := d.lastAppend.Load()
	return last != 0 && now-last >= idleAfter.Milliseconds()
}
