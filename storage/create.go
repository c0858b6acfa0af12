package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// unclaimedDir is a directory with a partition's name that Open did not take for a log: an
// incompleteDir, or one that it could not read. It is examined again if that partition is created.
type unclaimedDir struct {
	logDir *LogDir
	subdirectory
	// loadErr is set if the directory is known to hold a log, which could not be loaded.
	loadErr error
}

// Create is Reserve followed by ReservedLog.Create.
func (m *LogManager) Create(id ID, config Config) (*Log, error) {
	reserved, err := m.Reserve(id)
	if err != nil {
		return nil, err
	}
	return reserved.Create(config)
}

// ReservedLog is a log that has a name and a log directory, but no files yet.
type ReservedLog struct {
	manager   *LogManager
	log       *Log
	unclaimed *unclaimedDir // the directory that already has the log's name, if any
	// withoutJournal means that the log has been created empty, and that no journal has recorded that.
	withoutJournal bool
}

// Reserve takes a new log's name and chooses its log directory, without any I/O. The choice is the
// directory with the fewest logs among those that have room, unless one already holds an unclaimed
// directory of that name. The caller must go on to call Create on the result.
func (m *LogManager) Reserve(id ID) (*ReservedLog, error) {
	name := id.dirName()
	if parsed, ok := parseDirName(name); !ok || parsed.Topic != id.Topic {
		return nil, fmt.Errorf("topic %q and partition %d do not make a directory name", id.Topic, id.Partition)
	}
	if err := m.AllDirsFailed(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, errClosed
	} else if m.names[name] > 0 {
		return nil, fmt.Errorf("the log %s exists already", name)
	}
	if unloaded, found := m.unloaded[id]; found {
		if err := unloaded.logDir.Failure(); err != nil {
			return nil, err
		}
		delete(m.unloaded, id)
		return &ReservedLog{manager: m, log: m.takeName(unloaded.logDir, id, unloaded.path), unclaimed: &unloaded}, nil
	}
	if unclaimed, found := m.unclaimed[name]; found && unclaimed.logDir.Failure() == nil {
		delete(m.unclaimed, name)
		return &ReservedLog{manager: m, log: m.takeName(unclaimed.logDir, id, unclaimed.path), unclaimed: &unclaimed}, nil
	}
	d := m.chooseDir(m.preferredDirs[name])
	delete(m.preferredDirs, name)
	return &ReservedLog{manager: m, log: m.takeName(d, id, filepath.Join(d.path, name))}, nil
}

// takeName returns a new Log, whose name is taken until forget. The caller holds mu, except during Open.
func (m *LogManager) takeName(d *LogDir, id ID, path string) *Log {
	m.names[id.dirName()]++
	d.placed++
	return newLog(d, id, path)
}

// forget takes a log out of the manager, and frees its name. It is safe to repeat.
func (m *LogManager) forget(l *Log) {
	l.dropClaim()
	l.LogDir().removeLog(l)
	m.mu.Lock()
	defer m.mu.Unlock()
	if l.forgotten {
		return
	}
	l.forgotten = true
	name := l.ID().dirName()
	if m.names[name]--; m.names[name] == 0 {
		delete(m.names, name)
	}
	l.LogDir().placed--
}

// LogDir returns the log directory that will hold the log.
func (r *ReservedLog) LogDir() *LogDir { return r.log.LogDir() }

// Create makes the empty log's files. It holds no lock that other logs need, and syncs nothing: the
// log's first flush does. If an unclaimed directory turns out to have the log's topic ID, the log is
// loaded from it instead. After an error the log may be reserved and created again, and its message
// stays the same for as long as the cause does.
func (r *ReservedLog) Create(config Config) (*Log, error) {
	m, l := r.manager, r.log
	err := r.createOrLoad(config)
	if err == nil {
		err = m.register(l)
	}
	// The journal may be in the making, and its flush of the older logs may have missed this one.
	if err == nil && r.withoutJournal && l.LogDir().journal.enabled.Load() {
		_ = l.syncFiles() // The directory reports it.
	}
	if err != nil {
		l.abandon()
		r.rememberDir()
		m.forget(l)
		return nil, err
	}
	return l, nil
}

// rememberDir makes the next attempt examine the directory that a failed one leaves. It would otherwise
// make a second directory for the same log.
func (r *ReservedLog) rememberDir() {
	m, dir := r.manager, r.unclaimed
	if dir == nil {
		return
	}
	if _, err := m.files.Size(dir.path); errors.Is(err, fs.ErrNotExist) && dir.loadErr == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if dir.loadErr != nil {
		m.unloaded[r.log.ID()] = *dir
	} else {
		m.unclaimed[r.log.ID().dirName()] = *dir
	}
}

// register adds a log to its directory, unless Close has begun and might miss it.
func (m *LogManager) register(l *Log) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return errClosed
	}
	l.LogDir().addLog(l)
	return nil
}

func (r *ReservedLog) createOrLoad(config Config) error {
	l := r.log
	if r.unclaimed != nil {
		if loaded, err := r.loadIfOwn(); err != nil {
			return err
		} else if loaded {
			return l.Configure(config)
		}
	}
	err := r.createEmpty(config)
	if err != nil {
		l.LogDir().refusedLogAt.Store(l.LogDir().options.nowMs())
	}
	return err
}

// createEmpty makes the log's directory and files, if the disk has room for them and for all that they claim.
func (r *ReservedLog) createEmpty(config Config) error {
	l, d := r.log, r.log.LogDir()
	need, priority := newLogRoom.Plus(baseClaim), diskguard.NewLog
	if config.UsesReserve {
		priority = diskguard.Internal
	}
	if err := d.guard.AcquireRoom(need, priority); err != nil {
		return err
	}
	defer d.guard.ReleaseRoom(need)
	l.config.Store(d.shareConfig(config))
	path, err := d.makePartitionDir(l.Dir())
	if err != nil {
		return fmt.Errorf("creating the log %s: %w", l.Dir(), err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.local.files.dir = path
	l.location.Store(&location{d, path})
	r.unclaimed = &unclaimedDir{logDir: d, subdirectory: subdirectory{path: path}}
	if err := l.local.createFiles(config.FlushMessages == 1); err != nil {
		return fmt.Errorf("creating the log %s: %w", l.Dir(), err)
	}
	r.withoutJournal = !l.local.creationJournaled
	l.updateClaim()
	return nil
}

// loadIfOwn loads the log from the unclaimed directory if that has the log's topic ID. It removes a
// directory that has neither a topic ID nor records, which is how a power cut leaves a new log. Any
// other is someone else's. One that cannot be read is an error, since it may hold the partition's records.
func (r *ReservedLog) loadIfOwn() (loaded bool, err error) {
	l, dir, files := r.log, r.unclaimed, r.log.local.files
	if dir.loadErr != nil && !mayBeTemporary(dir.loadErr) {
		return false, dir.loadErr
	}
	if err := l.restoreIfHeld(); err != nil {
		return false, l.loadFailure(err)
	}
	if dir.loadErr != nil {
		return true, r.load()
	}
	c, listErr := readContents(files.fs(), files.dir)
	topicID, identified, err := files.readTopicID()
	switch err := cmp.Or(listErr, err); {
	case errors.Is(listErr, fs.ErrNotExist) || errors.Is(listErr, syscall.ENOTDIR):
		return false, nil // It has changed since Open.
	case err != nil:
		return false, fmt.Errorf("%s may hold the partition's records, but cannot be read: %w", files.dir, err)
	case identified && topicID == l.ID().TopicID && (c.others == 0 || slices.Contains(c.own, stateFile)):
		return true, r.load()
	case identified || dir.isLink || c.others > 0:
		return false, nil
	}
	for _, name := range c.own {
		if size, err := files.fs().Size(files.path(name)); filepath.Ext(name) == segment.LogSuffix && (size > 0 || err != nil) {
			return false, err
		}
	}
	return false, files.fs().Remove(files.dir)
}

// load loads the log from the unclaimed directory, which is known to hold it.
func (r *ReservedLog) load() error {
	r.log.linked = r.unclaimed.isLink
	if _, err := r.log.load(); err != nil {
		r.unclaimed.loadErr = r.log.loadFailure(err)
		return r.unclaimed.loadErr
	}
	r.log.lockAndUpdateClaim()
	return nil
}

// makePartitionDir creates a log's directory and returns its path. If something else has the wanted
// path, the log goes into a fallback directory, under the same name. That is also what happens to
// Orders-0 beside orders-0, on a file system that ignores case.
func (d *LogDir) makePartitionDir(wanted string) (path string, err error) {
	path, err = wanted, d.files.Mkdir(wanted)
	for n := 1; errors.Is(err, fs.ErrExist); n++ {
		parent := filepath.Join(d.path, fallbackDirName(n))
		path = filepath.Join(parent, filepath.Base(wanted))
		if err = d.files.Mkdir(parent); err == nil || errors.Is(err, fs.ErrExist) {
			err = d.files.Mkdir(path)
		}
	}
	if err != nil || path == wanted {
		return path, err
	}
	d.options.Logger.Warn("something that is not this partition's log has its name, and is left alone",
		zap.String("taken", wanted), zap.String("dir", path))
	// The log's first flush syncs the fallback directory, but not the one above it.
	return path, d.fail(d.files.SyncDir(d.path))
}

// createFiles fills the new log's directory. The empty log.state lets the loader tell a log that
// never had a checkpoint from one that has lost it.
func (l *localLog) createFiles(flushesBeforeEveryAck bool) error {
	l.flushes.neverSynced = true
	l.flushes.neverCheckpointed.Store(true)
	l.flushes.beforeEveryAck, l.flushes.needsCheckpoint = flushesBeforeEveryAck, flushesBeforeEveryAck
	files := l.files.fs()
	err := errors.Join(
		vfs.WriteFile(files, l.files.path(partitionMetadataFile), formatPartitionMetadata(l.id.TopicID)),
		vfs.WriteFile(files, l.files.path(stateFile), nil))
	if err == nil {
		err = l.addSegment(0)
	}
	if err != nil {
		return errors.Join(err, files.Remove(l.files.dir))
	}
	l.beginStream()
	return nil
}
