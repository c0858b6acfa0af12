package storage

import (
	"slices"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// dirtyState is what a log has in memory or in the page cache and not yet on the disk. Times are 0
// when there is nothing to date.
type dirtyState struct {
	fresh      bool // the log's directory and topic ID were never synced
	dirChanged bool
	mustSave   bool // the state has changed in a way that replaying batches would not bring back
	urgent     bool // the next round of the caretaker takes a checkpoint

	unflushedSince int64
	unsavedSince   int64
	unsavedBytes   int64
	savedCommitted int64
	lastAppend     int64
}

// touch notes a change that the next checkpoint should save.
func (l *Log) touch() {
	if l.unsavedSince == 0 {
		l.unsavedSince = l.manager.now()
	}
	l.wake()
}

func (l *Log) appended(size, now int64) {
	l.touch()
	l.lastAppend = now
	if l.unflushedSince == 0 {
		l.unflushedSince = now
	}
	l.unsavedBytes += size
	if limit := l.manager.options.checkpointBytes; l.unsavedBytes >= limit && l.unsavedBytes-size < limit {
		notify.Poke(l.manager.attention)
	}
}

func (l *Log) unsaved() bool {
	return l.unsavedSince != 0 || l.savedCommitted != l.HighWatermark() || slices.ContainsFunc(l.segments, (*segment.Segment).Unsaved)
}

// checkpoint is a state and the syncs that must come before it is written.
type checkpoint struct {
	checkpointState
	flush   flush
	indexes map[*segment.Segment]segment.Indexes
}

// capture needs saving and mu.
func (l *Log) capture() (*checkpoint, error) {
	c := &checkpoint{flush: l.beginFlush(), indexes: map[*segment.Segment]segment.Indexes{}, checkpointState: checkpointState{
		LogStartOffset: l.LogStartOffset(), HighWatermark: l.HighWatermark(), History: l.epochs(), EpochNotes: l.epochNotes,
		Producers: l.producers.SnapshotBelow(l.LogEndOffset()), Progress: l.progress,
		CleanedOffset: l.CleanedOffset(), FirstCorruptOffset: l.damage.Load(), FlushesAll: l.flushesAll, TopicID: l.id.TopicID,
	}}
	for _, s := range l.segments {
		saved, changed, err := s.Save()
		if err != nil {
			return nil, err
		}
		c.Segments = append(c.Segments, saved)
		if changed {
			c.indexes[s] = saved.Indexes
		}
	}
	l.dirtyState = dirtyState{savedCommitted: c.HighWatermark, lastAppend: l.lastAppend}
	return c, nil
}

// writeCheckpoint needs saving.
func (l *Log) writeCheckpoint(c *checkpoint) error {
	if err := l.finishFlush(c.flush); err != nil {
		return err
	}
	for s, indexes := range c.indexes {
		if err := s.SyncIndexes(indexes); err != nil {
			return err
		}
	}
	if err := vfs.ReplaceFile(l.manager.files, l.path(stateFile), frame.Seal(&c.checkpointState)); err != nil {
		return err
	}
	l.recoveryPoint.Store(c.recoveryPoint())
	return nil
}

// save takes a checkpoint while appends go on. The caller holds saving. With edit it saves a change
// that the caller has yet to make in memory.
func (l *Log) save(edit func(*checkpointState)) error {
	if err := l.writable(); err != nil {
		return err
	}
	l.mu.Lock()
	c, err := l.capture()
	l.mu.Unlock()
	if err != nil {
		return l.logDir.fail(err)
	}
	if edit != nil {
		edit(&c.checkpointState)
	}
	return l.logDir.fail(l.writeCheckpoint(c))
}

// saveLocked is save for a caller that holds mu too.
func (l *Log) saveLocked() error {
	c, err := l.capture()
	if err != nil {
		return err
	}
	return l.writeCheckpoint(c)
}

// updateAndCheckpoint makes a change under mu, and saves it.
func (l *Log) updateAndCheckpoint(change func()) error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	l.mu.Lock()
	change()
	l.mu.Unlock()
	return l.save(nil)
}

// checkpoint moves the recovery point to the end of the log.
func (l *Log) checkpoint() error { return l.updateAndCheckpoint(func() {}) }
