package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// unclaimedDir is a directory with a partition's name that Open did not take for a log: an
// incompleteDir, or one that it could not read. It is examined again if that partition is created.
type unclaimedDir struct {
	logDir *LogDir
	subdirectory
	unreadable error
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
	if unclaimed, found := m.unclaimed[name]; found && unclaimed.logDir.Failure() == nil {
		delete(m.unclaimed, name)
		return &ReservedLog{m, m.takeName(unclaimed.logDir, id, unclaimed.path), &unclaimed}, nil
	}
	best := m.dirs[0]
	for _, d := range m.dirs {
		full, bestFull := d.guard.Full(), best.guard.Full()
		if d.Failure() == nil && (best.Failure() != nil || bestFull && !full || bestFull == full && d.placed < best.placed) {
			best = d
		}
	}
	return &ReservedLog{manager: m, log: m.takeName(best, id, filepath.Join(best.path, name))}, nil
}

// takeName returns a new Log, whose name is taken until forget. The caller holds mu, except during Open.
func (m *LogManager) takeName(d *LogDir, id ID, path string) *Log {
	m.names[id.dirName()]++
	d.placed++
	return newLog(d, id, path)
}

// forget takes a log out of the manager, and frees its name.
func (m *LogManager) forget(l *Log) {
	l.logDir.removeLog(l)
	m.mu.Lock()
	defer m.mu.Unlock()
	name := l.ID().dirName()
	if m.names[name]--; m.names[name] == 0 {
		delete(m.names, name)
	}
	l.logDir.placed--
}

// LogDir returns the log directory that will hold the log.
func (r *ReservedLog) LogDir() *LogDir { return r.log.logDir }

// Create makes the empty log's files. It holds no lock that other logs need, and syncs nothing: the
// log's first flush does. If an unclaimed directory turns out to have the log's topic ID, the log is
// loaded from it instead, and is marked as corrupt.
func (r *ReservedLog) Create(config Config) (*Log, error) {
	m, l := r.manager, r.log
	err := r.createOrLoad(config)
	if err != nil {
		err = fmt.Errorf("creating the log %s: %w", l.Dir(), err)
	} else {
		err = m.register(l)
	}
	if err != nil {
		l.abandon()
		m.forget(l)
		return nil, err
	}
	return l, nil
}

// register adds a log to its directory, unless Close has begun and might miss it.
func (m *LogManager) register(l *Log) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return errClosed
	}
	l.logDir.addLog(l)
	return nil
}

func (r *ReservedLog) createOrLoad(config Config) error {
	l := r.log
	if r.unclaimed != nil {
		if loaded, err := r.claim(); err != nil {
			return err
		} else if loaded {
			return l.Configure(config)
		}
	}
	l.config.Store(&config)
	path, err := l.logDir.makePartitionDir(l.Dir())
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.local.files.dir = path
	return l.local.createFiles(config.FlushMessages == 1)
}

// claim loads the log from the unclaimed directory if that has the log's topic ID. It removes a
// directory that has neither a topic ID nor records, which is how a power cut leaves a new log. Any
// other is someone else's. One that cannot be read is an error, since it may hold the partition's records.
func (r *ReservedLog) claim() (loaded bool, err error) {
	l, dir, files := r.log, r.unclaimed, r.log.local.files
	if dir.unreadable != nil {
		return false, dir.unreadable
	}
	c, err := readContents(files.fs(), files.dir)
	if err != nil || c.others > 0 {
		return false, nil // It has changed since Open.
	}
	data, _ := vfs.ReadFile(files.fs(), files.path(partitionMetadataFile))
	if topicID, identified := parsePartitionMetadata(data); identified && topicID == l.ID().TopicID {
		l.linked = dir.isLink
		_, err := l.load()
		return true, err
	} else if identified || dir.isLink {
		return false, nil
	}
	for _, name := range c.own {
		if size, err := files.fs().Size(files.path(name)); filepath.Ext(name) == segment.LogSuffix && (size > 0 || err != nil) {
			return false, nil
		}
	}
	return false, files.fs().Remove(files.dir)
}

// makePartitionDir creates a log's directory and returns its path. If something else has the wanted
// path, the log goes into a fallback directory, under the same name.
func (d *LogDir) makePartitionDir(wanted string) (path string, err error) {
	path, err = wanted, d.files.Mkdir(wanted)
	for n := 1; errors.Is(err, fs.ErrExist); n++ {
		parent := filepath.Join(d.path, fallbackDirName(n))
		path = filepath.Join(parent, filepath.Base(wanted))
		// The sync is for a parent that a concurrent Create has just made, and not yet synced.
		if err = errors.Join(vfs.EnsureDir(d.files, parent), d.files.SyncDir(d.path)); err == nil {
			err = d.files.Mkdir(path)
		}
	}
	if err == nil && path != wanted {
		d.options.Logger.Warn("something that is not this partition's log has its name, and is left alone",
			zap.String("taken", wanted), zap.String("dir", path))
	}
	return path, err
}

// createFiles fills the new log's directory. The empty log.state lets the loader tell a log that
// never had a checkpoint from one that has lost it.
func (l *localLog) createFiles(flushesBeforeEveryAck bool) error {
	l.flushes.neverSynced = true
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
	return nil
}
