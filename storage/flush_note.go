package storage

import (
	"errors"
	"io/fs"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/journal"
)

// flushFile holds a flushNote. It needs version.LevelJournal.
const flushFile = "flush.note"

// flushNote says how far a log that does not use the journal has been flushed. Without it, a segment
// that has lost its last batches since the checkpoint would look like one that never got them.
//
// It is written after the flush and removed before a truncation, so it never says too much. A log with
// flush.messages=1 syncs it at once, because that replica stays electable after a crash. For any other the
// checkpointer does, so a flush waits for no second sync.
type flushNote struct {
	Offset   int64 `cbor:"1,keyasint"`
	Segment  int64 `cbor:"2,keyasint"`
	Position int64 `cbor:"3,keyasint"`
}

// noteFlushed follows the sync of the segments up to end. The caller holds Log.checkpointMu.
func (l *localLog) noteFlushed(end journal.End, sync bool) error {
	if !l.dirJournal.enabled.Load() || end.Offset <= l.flushes.synced.Load() {
		return nil
	}
	err := l.files.overwrite(flushFile, flushNote{end.Offset, end.Segment, end.Position})
	switch {
	case vfs.IsOutOfSpace(err):
		return nil // The batches are durable, which is what the flush is for.
	case err != nil:
		return err
	case sync:
		return l.files.syncFlushNote()
	}
	l.flushes.noteUnsyncedSince.CompareAndSwap(0, l.dirty.now().UnixMilli())
	l.dirty.onChange() // The checkpointer may have stopped watching a quiet log.
	return nil
}

// noteDue reports whether the flushNote has waited long enough to be synced.
func (f *flushState) noteDue(now int64) bool {
	since := f.noteUnsyncedSince.Load()
	return since != 0 && now-since >= writebackAfter.Milliseconds()
}

// syncFlushNote is called by the checkpointer. Flushes go on meanwhile.
func (l *Log) syncFlushNote() error {
	l.layoutMu.RLock()
	defer l.layoutMu.RUnlock()
	if err := l.writable(); err != nil || l.local.flushes.noteUnsyncedSince.Swap(0) == 0 {
		return err
	}
	return l.fail(l.local.files.syncFlushNote())
}

func (f logFiles) syncFlushNote() error {
	if err := vfs.With(f.fs(), f.path(flushFile), vfs.Existing, vfs.File.Sync); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.syncDir()
}

// removeFlushNote comes before a checkpoint that may lower the log end. That checkpoint makes the removal
// durable before it takes effect.
func (l *localLog) removeFlushNote() error {
	if _, err := l.files.fs().Size(l.files.path(flushFile)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	l.flushes.dirChanged = true
	return l.files.fs().Remove(l.files.path(flushFile))
}

// readFlushNote returns the zero End if the file is missing or corrupt.
func (f logFiles) readFlushNote() (journal.End, error) {
	var note flushNote
	err := f.readOverwritten(flushFile, &note)
	return journal.End{Offset: note.Offset, Segment: note.Segment, Position: note.Position}, err
}
