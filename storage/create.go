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

// unclaimedDir is a remnantDir, or a directory that Open could not read.
type unclaimedDir struct {
	logDir *LogDir
	subdirectory
	unreadable error
}

// Create makes an empty log in the data directory that has room and the fewest logs. Nothing is
// synced before the log's first flush. If a directory that Open did not take for a log turns out
// to have this topic ID, the log is recovered from it instead, and counts as damaged.
func (m *LogManager) Create(id ID, config Config) (*Log, error) {
	reserved, err := m.Reserve(id)
	if err != nil {
		return nil, err
	}
	return reserved.Create(config)
}

// ReservedLog is a log that has a name and a log directory, but no files yet.
type ReservedLog struct {
	log       *Log
	unclaimed *unclaimedDir
}

// Reserve is the first half of Create, and does no I/O.
func (m *LogManager) Reserve(id ID) (*ReservedLog, error) {
	if parsed, ok := parseDirName(id.dirName()); !ok || parsed.Topic != id.Topic {
		return nil, fmt.Errorf("topic %q and partition %d do not make a directory name", id.Topic, id.Partition)
	}
	l, unclaimed, err := m.reserveName(id)
	if err != nil {
		return nil, err
	}
	return &ReservedLog{l, unclaimed}, nil
}

// LogDir returns the log directory that will hold the log.
func (r *ReservedLog) LogDir() *LogDir { return r.log.logDir }

// Create makes the log's files. It must be called once.
func (r *ReservedLog) Create(config Config) (*Log, error) {
	l, m := r.log, r.log.manager
	if err := l.create(config, r.unclaimed); err != nil {
		m.forget(l)
		return nil, fmt.Errorf("creating the log %s: %w", l.dir, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		l.shut()
		return nil, errClosed
	}
	m.logs[l.dir] = l
	return l, nil
}

// reserveName reserves the log's name. A log goes to the data directory that has an unclaimed directory
// of that name, if one has.
func (m *LogManager) reserveName(id ID) (*Log, *unclaimedDir, error) {
	if err := m.failed(); err != nil {
		return nil, nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	name := id.dirName()
	if m.closed {
		return nil, nil, errClosed
	} else if m.names[name] > 0 {
		return nil, nil, fmt.Errorf("the log %s exists already", name)
	}
	if unclaimed, found := m.unclaimed[name]; found {
		delete(m.unclaimed, name)
		return m.reserve(m.newLog(unclaimed.logDir, id, unclaimed.path)), &unclaimed, nil
	}
	best := m.dirs[0]
	for _, dir := range m.dirs {
		if full, bestFull := dir.guard.Full(), best.guard.Full(); bestFull && !full || bestFull == full && dir.logs < best.logs {
			best = dir
		}
	}
	return m.reserve(m.newLog(best, id, filepath.Join(best.path, name))), nil, nil
}

// reserve counts a log until forget. It needs mu, except during Open.
func (m *LogManager) reserve(l *Log) *Log {
	m.names[l.id.dirName()]++
	l.logDir.logs++
	return l
}

func (m *LogManager) forget(l *Log) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := l.id.dirName()
	if m.names[name]--; m.names[name] == 0 {
		delete(m.names, name)
	}
	delete(m.logs, l.dir)
	l.logDir.logs--
}

func (l *Log) create(config Config, unclaimed *unclaimedDir) error {
	if unclaimed != nil {
		if recovered, err := l.claim(unclaimed); err != nil {
			return err
		} else if recovered {
			return l.Configure(config)
		}
	}
	l.config.Store(&config)
	l.flushesAll = config.FlushMessages == 1
	l.mustSave = l.flushesAll
	if err := l.makeDir(); err != nil {
		return err
	}
	return l.createFiles()
}

// claim recovers the log from a directory that has its topic ID, and removes one that has neither
// a topic ID nor records, as a power cut leaves it. Any other is someone else's. One that cannot
// be read is an error, since it may hold the partition's records.
func (l *Log) claim(dir *unclaimedDir) (recovered bool, err error) {
	if dir.unreadable != nil {
		return false, dir.unreadable
	}
	files := l.manager.files
	c, err := readContents(files, l.dir)
	if err != nil || c.others > 0 {
		return false, nil // it has changed since Open
	}
	identity, _ := vfs.ReadFile(files, l.path(partitionMetadataFile))
	if topicID, identified := parsePartitionMetadata(identity); identified && topicID == l.id.TopicID {
		l.linked = dir.isLink
		_, err := l.recover()
		return true, err
	} else if identified || dir.isLink {
		return false, nil
	}
	for _, name := range c.own {
		if size, err := files.Size(l.path(name)); filepath.Ext(name) == segment.LogSuffix && (size > 0 || err != nil) {
			return false, nil
		}
	}
	return false, files.Remove(l.dir)
}

// makeDir puts the log one level down if something else has its name.
func (l *Log) makeDir() error {
	files, wanted := l.manager.files, l.dir
	err := files.Mkdir(l.dir)
	for n := 1; errors.Is(err, fs.ErrExist); n++ {
		parent := filepath.Join(l.logDir.path, fallbackDirName(n))
		l.dir = filepath.Join(parent, l.id.dirName())
		if err = vfs.EnsureDir(files, parent); err == nil {
			err = files.Mkdir(l.dir)
		}
	}
	if err == nil && l.dir != wanted {
		l.manager.options.Logger.Warn("something that is not this partition's log has its name, and is left alone",
			zap.String("taken", wanted), zap.String("dir", l.dir))
	}
	return err
}

// createFiles leaves an empty state file, by which recovery tells a log that never had a
// checkpoint from one that lost it.
func (l *Log) createFiles() error {
	files := l.manager.files
	l.mu.Lock()
	defer l.mu.Unlock()
	err := errors.Join(
		vfs.WriteFile(files, l.path(partitionMetadataFile), formatPartitionMetadata(l.id.TopicID)),
		vfs.WriteFile(files, l.path(stateFile), nil),
		l.addSegment(0))
	if err != nil {
		return errors.Join(err, files.Remove(l.dir))
	}
	l.fresh = true
	return nil
}
