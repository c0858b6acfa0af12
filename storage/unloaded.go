package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/internal/vfs"
)

// A log that Open cannot load costs only its own replica. Its directory is left as it is. Creating the
// log tries to load it again, and never makes an empty one in its place.

// UnloadedLog is a log that could not be loaded, and the reason.
type UnloadedLog struct {
	ID     ID
	LogDir *LogDir
	Err    error
}

// foundLog is a directory in which Open has found a log, or may have. The topic ID is zero if it is unknown,
// and err is the reason if the log could not be loaded.
type foundLog struct {
	id     ID
	logDir *LogDir
	path   string
	err    error
}

func (f foundLog) isIdentified() bool { return f.id.TopicID != [16]byte{} }

// UnloadedLogs lists the logs that Open could not load, in order of their directories' names. They are
// not among Logs.
func (m *LogManager) UnloadedLogs() (logs []UnloadedLog) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, dir := range m.unloaded {
		logs = append(logs, UnloadedLog{id, dir.logDir, dir.loadErr})
	}
	slices.SortFunc(logs, func(a, b UnloadedLog) int { return cmp.Compare(a.ID.dirName(), b.ID.dirName()) })
	return logs
}

// DirsWithUnidentifiedLogs returns the paths of the log directories that may hold logs which are among
// neither Logs nor UnloadedLogs, because Open could not read their topic IDs.
func (m *LogManager) DirsWithUnidentifiedLogs() (paths []string) {
	for _, found := range m.unloadable {
		if !found.isIdentified() && !slices.Contains(paths, found.logDir.path) {
			paths = append(paths, found.logDir.path)
		}
	}
	return paths
}

// UnidentifiedLogs lists the logs in DirsWithUnidentifiedLogs by the names of their directories. Their
// topic IDs are zero.
func (m *LogManager) UnidentifiedLogs() (ids []ID) {
	for _, found := range m.unloadable {
		if !found.isIdentified() {
			ids = append(ids, found.id)
		}
	}
	return ids
}

// TakeUnloaded returns one of UnloadedLogs, or nil. The result must be passed to Delete or MarkStray, and
// has no other use.
func (m *LogManager) TakeUnloaded(id ID) *Log {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir, found := m.unloaded[id]
	if !found {
		return nil
	}
	delete(m.unloaded, id)
	l := m.takeName(dir.logDir, id, dir.path)
	l.linked, l.unloaded = dir.isLink, &dir
	return l
}

// putBackUnloaded undoes TakeUnloaded.
func (m *LogManager) putBackUnloaded(l *Log) {
	m.mu.Lock()
	m.unloaded[l.ID()] = *l.unloaded
	m.mu.Unlock()
	m.Ignore(l)
}

// recordUnloaded takes a log out of use after Open has failed to load it. If even its topic ID is out of
// reach, the directory counts as unclaimed.
func (m *LogManager) recordUnloaded(l *Log, cause error) {
	dir := unclaimedDir{logDir: l.LogDir(), subdirectory: subdirectory{l.Dir(), l.linked}, loadErr: l.loadFailure(cause)}
	m.options.Logger.Error("a log cannot be loaded, so its replica is offline", zap.String("dir", dir.path), zap.Error(cause))
	l.abandon()
	m.forget(l)
	id := l.ID()
	topicID, identified, _ := l.local.files.readTopicID()
	m.mu.Lock()
	defer m.mu.Unlock()
	if id.TopicID = topicID; identified {
		m.unloaded[id] = dir
	} else {
		dir.loadErr = nil
		m.unclaimed[id.dirName()] = dir
	}
	m.unloadable = append(m.unloadable, foundLog{id, dir.logDir, dir.path, cause})
}

// loadFailure describes a failure to load the log. A failed write also fails the log directory.
func (l *Log) loadFailure(cause error) error {
	if isFailedWrite(cause) {
		l.failIfBroken(cause)
	}
	return fmt.Errorf("loading the log %s: %w", l.Dir(), cause)
}

// isFailedWrite reports whether the disk has failed a write or a sync, after which nothing is known
// about the file. A write that is refused for lack of room is not such a failure.
func isFailedWrite(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	if ok && strings.Contains(failed.Op, "sync") {
		return true
	}
	return errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EIO) && (!ok || failed.Op != "read")
}

// mayBeTemporary reports whether the cause of a failure to load a log may go away while the broker runs.
func mayBeTemporary(err error) bool {
	return vfs.IsOutOfSpace(err) || errors.Is(err, fs.ErrPermission) || fdbudget.IsShortage(err)
}

// holdsUnrecoveredLog reports whether a log of d has not been loaded since an unclean stop. The next
// Open must then not find a clean-shutdown marker.
func (m *LogManager) holdsUnrecoveredLog(d *LogDir) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, dir := range m.unloaded {
		if dir.logDir == d && d.cleanShutdownEpoch == 0 {
			return true
		}
	}
	return d.journal.holdsEntries()
}
