package storage

import (
	"cmp"
	"path/filepath"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// Flush makes durable everything appended before the call, and the epoch history. Appends go on
// meanwhile.
func (l *Log) Flush() error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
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
	return l.logDir.fail(l.finishFlush(f))
}

// FlushDue reports whether appends have reached Config.FlushMessages and no flush has covered them yet.
func (l *Log) FlushDue() bool { return l.flushDueAt.Load() > l.FlushedOffset() }

// RequestFlush queues a Flush in the log directory's sync queue, and returns at once. A worker
// calls done, unless it is nil, after a flush that began after this call.
func (l *Log) RequestFlush(done func(error)) { l.logDir.flushes.Submit(l, done) }

// FlushAll flushes the logs in parallel, through the sync queues of their directories, and waits.
func FlushAll(logs []*Log) (err error) {
	if len(logs) == 0 {
		return nil
	}
	results := make(chan error, len(logs))
	done := func(err error) { results <- err }
	for _, l := range logs {
		l.RequestFlush(done)
	}
	for range logs {
		err = cmp.Or(err, <-results)
	}
	return err
}

// GapUnflushed reports whether a crash could cut the log where it skips offsets. Recovery cannot tell
// a gap past the recovery point from a damaged base offset.
func (l *Log) GapUnflushed() bool {
	return min(l.skippedTo.Load(), l.LogEndOffset()) > l.recoveryPoint.Load()
}

// flush is the syncs that make a log durable up to end.
type flush struct {
	end        int64
	segments   []*segment.Segment
	dir, fresh bool
}

func (l *Log) beginFlush() flush {
	f := flush{end: l.LogEndOffset(), dir: l.dirChanged, fresh: l.fresh}
	if l.FlushedOffset() < f.end {
		f.segments = l.segments[segmentIndexFor(l.segments, l.FlushedOffset()):]
	}
	l.dirChanged, l.fresh, l.unflushedSince = false, false, 0
	return f
}

func (l *Log) finishFlush(f flush) error {
	files := l.manager.files
	for _, s := range f.segments {
		if s.Info().NextOffset <= max(s.BaseOffset(), l.FlushedOffset()) {
			continue
		}
		if err := s.Sync(); err != nil {
			return err
		}
	}
	if f.fresh {
		if err := vfs.With(files, l.path(partitionMetadataFile), vfs.Existing, vfs.File.Sync); err != nil {
			return err
		}
	}
	if f.dir || f.fresh {
		if err := files.SyncDir(l.dir); err != nil {
			return err
		}
	}
	if f.fresh {
		if err := files.SyncDir(filepath.Dir(l.dir)); err != nil {
			return err
		}
	}
	l.flushed.Store(f.end)
	return nil
}
