package storage

import (
	"slices"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/compaction"
	"github.com/ikada-io/ikada/storage/internal/envelope"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

const stateFile = "log.state"

// state is a checkpoint: the whole log as of its recovery point, the end of the last segment.
// Everything it lists was synced before it was written. Replacing it is what commits a truncation,
// a deletion or a compaction; recovery finishes what a crash interrupts.
type state struct {
	Segments   []segment.Saved      `cbor:"1,keyasint"`
	Start      int64                `cbor:"2,keyasint"`
	Committed  int64                `cbor:"3,keyasint"`
	History    epochs.History       `cbor:"4,keyasint"`
	EpochNotes int64                `cbor:"5,keyasint"`
	Producers  []producers.Producer `cbor:"6,keyasint"`
	Progress   compaction.Progress  `cbor:"7,keyasint"`
	Cleaned    int64                `cbor:"8,keyasint"`
	Damage     int64                `cbor:"9,keyasint"`
	FlushesAll bool                 `cbor:"10,keyasint"`
	// Cutting means that whatever the files hold past the recovery point is being dropped.
	Cutting bool     `cbor:"11,keyasint,omitempty"`
	TopicID [16]byte `cbor:"12,keyasint"` // partition.metadata has no checksum
}

func (s *state) recoveryPoint() int64 { return s.Segments[len(s.Segments)-1].Info.Next }

// backlog is what a log has in memory or in the page cache and not yet on the disk. Times are 0
// when there is nothing to date.
type backlog struct {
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
		l.unsavedSince = l.store.now()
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
	if limit := l.store.options.CheckpointBytes; l.unsavedBytes >= limit && l.unsavedBytes-size < limit {
		signal(l.store.attention)
	}
}

func (l *Log) unsaved() bool {
	return l.unsavedSince != 0 || l.savedCommitted != l.Committed() || slices.ContainsFunc(l.segments, (*segment.Segment).Unsaved)
}

// Flush makes durable everything appended before the call, and the epoch history. Appends go on
// meanwhile.
func (l *Log) Flush() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	if err := l.writable(); err != nil {
		l.mu.Unlock()
		return err
	}
	if l.mustSave {
		l.mu.Unlock()
		return l.save(nil)
	}
	f := l.beginFlush()
	l.mu.Unlock()
	return l.store.fail(l.finishFlush(f))
}

// GapUnflushed reports whether a crash could cut the log where it skips offsets. Recovery cannot tell
// a gap past the recovery point from a damaged base offset.
func (l *Log) GapUnflushed() bool { return min(l.skippedTo.Load(), l.End()) > l.recoveryPoint.Load() }

// flush is the syncs that make a log durable up to end.
type flush struct {
	end        int64
	segments   []*segment.Segment
	dir, fresh bool
}

func (l *Log) beginFlush() flush {
	f := flush{end: l.End(), dir: l.dirChanged, fresh: l.fresh}
	if l.Flushed() < f.end {
		f.segments = l.segments[covering(l.segments, l.Flushed()):]
	}
	l.dirChanged, l.fresh, l.unflushedSince = false, false, 0
	return f
}

func (l *Log) finishFlush(f flush) error {
	files := l.store.files
	for _, s := range f.segments {
		if s.Info().Next <= max(s.Base(), l.Flushed()) {
			continue
		}
		if err := s.Sync(); err != nil {
			return err
		}
	}
	if f.fresh {
		if err := vfs.With(files, l.path(identityFile), vfs.Existing, vfs.File.Sync); err != nil {
			return err
		}
	}
	if f.dir || f.fresh {
		if err := files.SyncDir(l.dir); err != nil {
			return err
		}
	}
	if f.fresh {
		if err := files.SyncDir(l.home.path); err != nil {
			return err
		}
	}
	l.flushed.Store(f.end)
	return nil
}

// checkpoint is a state and the syncs that must come before it is written.
type checkpoint struct {
	state
	flush   flush
	indexes map[*segment.Segment]segment.Indexes
}

// capture needs saving and mu.
func (l *Log) capture() (*checkpoint, error) {
	c := &checkpoint{flush: l.beginFlush(), indexes: map[*segment.Segment]segment.Indexes{}, state: state{
		Start: l.Start(), Committed: l.Committed(), History: l.epochs(), EpochNotes: l.epochNotes,
		Producers: l.producers.Below(l.End()), Progress: l.progress,
		Cleaned: l.CleanedOffset(), Damage: l.damage.Load(), FlushesAll: l.flushesAll, TopicID: l.id.TopicID,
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
	l.backlog = backlog{savedCommitted: c.Committed, lastAppend: l.lastAppend}
	return c, nil
}

// commit needs saving.
func (l *Log) commit(c *checkpoint) error {
	if err := l.finishFlush(c.flush); err != nil {
		return err
	}
	for s, indexes := range c.indexes {
		if err := s.SyncIndexes(indexes); err != nil {
			return err
		}
	}
	if err := vfs.ReplaceFile(l.store.files, l.path(stateFile), envelope.Seal(&c.state)); err != nil {
		return err
	}
	l.recoveryPoint.Store(c.recoveryPoint())
	return nil
}

// save takes a checkpoint while appends go on. The caller holds saving. With edit it saves a change
// that the caller has yet to make in memory.
func (l *Log) save(edit func(*state)) error {
	if err := l.writable(); err != nil {
		return err
	}
	l.mu.Lock()
	c, err := l.capture()
	l.mu.Unlock()
	if err != nil {
		return l.store.fail(err)
	}
	if edit != nil {
		edit(&c.state)
	}
	return l.store.fail(l.commit(c))
}

// saveLocked is save for a caller that holds mu too.
func (l *Log) saveLocked() error {
	c, err := l.capture()
	if err != nil {
		return err
	}
	return l.commit(c)
}

// amend makes a change under mu, and saves it.
func (l *Log) amend(change func()) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	change()
	l.mu.Unlock()
	return l.save(nil)
}

// checkpoint moves the recovery point to the end of the log.
func (l *Log) checkpoint() error { return l.amend(func() {}) }
