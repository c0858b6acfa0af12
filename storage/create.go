package storage

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ikada-io/ikada/internal/vfs"
)

// Create makes an empty log in the data directory that has room and the fewest logs. Nothing is
// synced before the log's first flush.
func (s *Store) Create(id ID, config Config) (*Log, error) {
	if parsed, ok := parseDirName(id.dirName()); !ok || parsed.Topic != id.Topic {
		return nil, fmt.Errorf("topic %q and partition %d do not make a directory name", id.Topic, id.Partition)
	}
	l, err := s.place(id)
	if err != nil {
		return nil, err
	}
	l.config.Store(&config)
	l.flushesAll = config.FlushMessages == 1
	l.mustSave = l.flushesAll
	if err := l.createFiles(); err != nil {
		s.forget(l)
		return nil, fmt.Errorf("creating the log %s: %w", l.dir, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		l.shut()
		return nil, errClosed
	}
	s.logs[l.dir] = l
	return l, nil
}

// place reserves the log's name.
func (s *Store) place(id ID) (*Log, error) {
	if err := s.failed(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	best := s.dirs[0]
	for _, dir := range s.dirs {
		path := filepath.Join(dir.path, id.dirName())
		if _, taken := s.logs[path]; taken {
			return nil, fmt.Errorf("the log %s exists already", path)
		}
		if full, bestFull := dir.guard.Full(), best.guard.Full(); bestFull && !full || bestFull == full && dir.logs < best.logs {
			best = dir
		}
	}
	l := s.newLog(best, id)
	s.logs[l.dir] = nil
	best.logs++
	return l, nil
}

func (s *Store) forget(l *Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.logs, l.dir)
	l.home.logs--
}

// createFiles leaves an empty state file, by which recovery tells a log that never had a
// checkpoint from one that lost it.
func (l *Log) createFiles() error {
	files := l.store.files
	if err := files.Mkdir(l.dir); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	err := errors.Join(
		vfs.WriteFile(files, l.path(identityFile), formatIdentity(l.id.TopicID)),
		vfs.WriteFile(files, l.path(stateFile), nil),
		l.addSegment(0))
	if err != nil {
		return errors.Join(err, files.Remove(l.dir))
	}
	l.fresh = true
	return nil
}
