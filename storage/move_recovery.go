package storage

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/storage/internal/segment"
)

// interruptedMoves is what Open finds of the moves that an earlier process did not finish.
type interruptedMoves struct {
	futures []*futureLog
	sources []movedSource
}

// tokenOf returns the token in a name for which hasRenamedSuffix holds.
func tokenOf(name, suffix string) string {
	return strings.TrimSuffix(strings.TrimPrefix(filepath.Ext(name), "."), suffix)
}

func isMovedMarker(name string) bool {
	return hasRenamedSuffix(name, movedSuffix) && name == movedMarker(tokenOf(name, movedSuffix))
}

func (found *interruptedMoves) addFuture(d *LogDir, path string) {
	found.futures = append(found.futures, &futureLog{logDir: d, token: tokenOf(path, futureSuffix), dir: path, copies: map[int64]*segmentCopy{}})
}

func (found *interruptedMoves) addSource(d *LogDir, dir subdirectory) error {
	c, err := readContents(d.files, dir.path)
	if i := slices.IndexFunc(c.own, isMovedMarker); i >= 0 {
		found.sources = append(found.sources, movedSource{d, dir, tokenOf(c.own[i], movedSuffix)})
	}
	return err
}

// readDirID returns the ID of the log in a directory, given the name that it has or stands for. The topic
// ID is zero if it is lost. A failure to read it fails d.
func readDirID(d *LogDir, path, name string) ID {
	id, _ := parseDirName(name)
	topicID, _, err := logFiles{path, d.shared}.readPartitionMetadata()
	id.TopicID, _ = topicID, d.fail(err) // The directory reports it.
	return id
}

// recordedID returns the futureID of the log that f is a copy of.
func (f *futureLog) recordedID() ID {
	name := filepath.Base(f.dir)
	return readDirID(f.logDir, f.dir, strings.TrimSuffix(name, filepath.Ext(name)))
}

// supersedes reports whether l has moved since the other log of its partition was last written. The other
// is then a source that has come back, as from a snapshot of its disk.
func (l *Log) supersedes(other *Log) bool {
	movedAt := l.local.movedAt
	writtenSince := func(s segment.Info) bool { return s.LastWrite > movedAt }
	return movedAt > other.local.movedAt && !slices.ContainsFunc(other.view().segments.Infos(), writtenSince)
}

// recoverMoves completes the moves that were committed, and registers the others to be taken up again.
// It runs once the logs are loaded. A failure fails the directory concerned.
func (m *LogManager) recoverMoves() {
	found := m.interrupted
	m.interrupted = interruptedMoves{}
	if len(found.futures)+len(found.sources) == 0 {
		return
	}
	logs := map[ID]*Log{}
	for _, l := range m.Logs() {
		if l.writable() == nil {
			logs[futureID(l.ID())] = l
		}
	}
	for _, source := range found.sources {
		id := readDirID(source.logDir, source.path, filepath.Base(source.path))
		i := slices.IndexFunc(found.futures, func(f *futureLog) bool { return f.token == source.token })
		if logs[futureID(id)] == nil && i >= 0 {
			logs[futureID(id)] = m.completeMove(source, found.futures[i], id)
			found.futures = slices.Delete(found.futures, i, i+1)
		}
		switch l := logs[futureID(id)]; {
		case l == nil:
			m.options.Logger.Warn("a log was moving from here to a directory that is not available; both are needed to complete the move", zap.String("dir", source.path))
		case source.logDir.Failure() != nil:
		case l.local.movedAt == 0:
			m.options.Logger.Warn("the directory that a log was moving to is gone; its old files are kept with the suffix -stray", zap.String("dir", source.path))
			source.giveUp(straySuffix)
		case l.fail(m.files.SyncDir(filepath.Dir(l.Dir()))) == nil: // The log's name may not be durable, if the last process was killed.
			source.giveUp(deletedSuffix)
		}
	}
	for _, future := range found.futures {
		m.resumeMove(future, logs[future.recordedID()])
	}
}

// completeMove runs step 3 of the swap and loads the log. It returns nil after a failure.
func (m *LogManager) completeMove(source movedSource, future *futureLog, id ID) *Log {
	target := future.logDir
	// The marker may not be durable yet, if the last process was killed.
	if errors.Join(source.logDir.Failure(), target.Failure()) != nil || source.logDir.fail(m.files.SyncDir(source.path)) != nil {
		return nil
	}
	if target.fail(future.promote(id)) != nil {
		return nil
	}
	l := m.takeName(target, id, future.finalPath(id))
	target.addLog(l)
	if _, err := l.load(); err != nil {
		m.recordUnloaded(l, err)
		return nil
	}
	l.lockAndUpdateClaim()
	m.options.Logger.Info("completed the interrupted move of a log", zap.String("log", l.Dir()))
	return l
}

// outlived reports whether f is the complete copy of a log that l has since replaced. It may then hold
// records that exist nowhere else. A failure to find that out fails the directory of f.
func (f *futureLog) outlived(l *Log) bool {
	saved, err := f.files().readCheckpoint()
	if err != nil {
		if !isMissingOrCorrupt(err) {
			_ = f.logDir.fail(err) // The directory reports it.
		}
		return false
	}
	present := l.view().segments
	withRecords := slices.DeleteFunc(saved.Segments, func(s segment.Checkpoint) bool { return s.Info.Size == 0 })
	return len(withRecords) > 0 && !slices.ContainsFunc(withRecords, func(s segment.Checkpoint) bool {
		own := present.For(s.Info.BaseOffset).Info()
		return own.BaseOffset == s.Info.BaseOffset && own.FirstWrite == s.Info.FirstWrite
	})
}

// resumeMove deals with a future log that has no moved marker. l is its log, or nil if none was found.
func (m *LogManager) resumeMove(future *futureLog, l *Log) {
	switch outlived := l != nil && future.outlived(l); {
	case future.logDir.Failure() != nil:
		return
	case outlived:
		m.options.Logger.Warn("the directory that a log was moving from is gone; the copy is kept with the suffix -stray", zap.String("dir", future.dir))
		future.rename(straySuffix)
		return
	}
	if l != nil && l.LogDir() != future.logDir && m.mover.moves[l] == nil {
		m.addMove(l, future)
		return
	}
	// With a log.state it may be the partition's only copy, whose marker is on a disk that is away.
	if _, err := m.files.Size(future.files().path(stateFile)); l == nil && !isMissingOrCorrupt(err) {
		m.options.Logger.Warn("a log was moving here from a directory that is not available; both are needed to complete the move", zap.String("dir", future.dir))
		return
	}
	future.discard()
}
