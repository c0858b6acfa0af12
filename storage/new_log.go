package storage

import (
	"errors"
	"io/fs"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// A new log has an empty log.state, which a power cut may even take away. Loading must tell such a log from one
// whose disk has lost the checkpoint, or it would cut off all that only the checkpoint explains.
//
// In a directory with a journal, a log takes no batch before either its entry of the kind journal.Created or its
// first checkpoint is durable. So one that has batches and neither of those has lost its checkpoint.

// lockForAppend locks mu, unless it fails. If a log's first batch comes before the journal has synced its creation,
// it takes a checkpoint first. It cannot wait for the journal, whose callbacks may need the caller's locks.
func (l *Log) lockForAppend() error {
	l.mu.Lock()
	if l.LogEndOffset() > 0 || !l.local.needsFirstCheckpoint() {
		return nil
	}
	l.mu.Unlock()
	if err := l.checkpoint(); err != nil {
		return err
	}
	l.mu.Lock()
	return nil
}

func (l *localLog) needsFirstCheckpoint() bool {
	if j := l.dirJournal; !l.flushes.neverCheckpointed.Load() || !j.enabled.Load() && j.current.Load() == nil {
		return false
	}
	stream := l.anyStream()
	return !l.creationJournaled || stream == nil || !stream.CreationDurable()
}

// isNewLog reports whether a log without a readable checkpoint has never had one.
func (r *loader) isNewLog() (bool, error) {
	j := r.log.dirJournal
	size, err := r.files.fs().Size(r.files.path(stateFile))
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case err != nil && !missing:
		return false, err
	case size > 0 || r.unidentified || r.cleanShutdown: // A clean shutdown leaves no log without a checkpoint.
		return false, nil
	}
	if _, restored := j.restored[logAt{r.files.dir, r.log.id.TopicID}]; restored {
		return !missing, nil
	}
	if err := r.listFiles(); err != nil {
		return false, err
	}
	if j.exists() {
		r.repaired = missing
		return !r.hasHadBatches(), nil
	}
	if missing || lacksFirstSegment(r.sizes) {
		return false, nil
	}
	lost, err := r.epochNoteSkipsFirstBatch()
	return !lost, err
}

// hasHadBatches reports whether the log has any batch, or any file of a segment other than the first.
func (r *loader) hasHadBatches() bool {
	if len(r.names) == 0 {
		return false
	}
	lastBase, _, _ := segment.ParseName(r.names[len(r.names)-1])
	return lastBase > 0 || r.sizes[0] > 0
}

// lacksFirstSegment reports whether a log has segments, but none at offset 0, which only a checkpoint removes.
// sizes are those of the segments by base offset.
func lacksFirstSegment(sizes map[int64]int64) bool {
	_, hasFirst := sizes[0]
	return len(sizes) > 0 && !hasFirst
}

// epochNoteSkipsFirstBatch reports whether the epochNote leaves the epoch of a batch at offset 0 to a checkpoint.
func (r *loader) epochNoteSkipsFirstBatch() (bool, error) {
	note, err := r.files.readEpochNote()
	if err != nil || len(note.Recent) == 0 || note.Recent[0].StartOffset == 0 || r.sizes[0] < batch.HeaderSize {
		return false, err
	}
	header := make(batch.Batch, batch.HeaderSize)
	err = vfs.With(r.files.fs(), r.files.path(segment.Name(0, segment.LogSuffix)), vfs.ReadOnly, func(f vfs.File) error {
		_, err := f.ReadAt(header, 0)
		return err
	})
	// A header that never reached the disk is all zeros.
	return header.BaseOffset() == 0 && header.Size() >= batch.HeaderSize, err
}
