package storage

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
)

// Directories that are no longer logs end in these.
const (
	deletedEnding = "-delete"
	strayEnding   = "-stray"
)

// Delete durably takes the logs out of the store. Their files are removed in the background.
func (s *Store) Delete(logs ...*Log) error {
	paths, err := s.moveAway(logs, deletedEnding)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trash = append(s.trash, paths...)
	notify.Poke(s.trashed)
	return nil
}

// SetAside takes a log out of the store but keeps its files, in a directory that ends in -stray.
func (s *Store) SetAside(l *Log) error {
	_, err := s.moveAway([]*Log{l}, strayEnding)
	return err
}

// moveAway renames the logs' directories, with one sync for each data directory.
func (s *Store) moveAway(logs []*Log, ending string) (paths []string, err error) {
	if err := s.failed(); err != nil {
		return nil, err
	}
	var moved []*Log
	for _, l := range logs {
		if !l.shut() {
			continue
		}
		// The name is cut to stay within the 255 bytes that file systems allow.
		path := filepath.Join(l.home.path, fmt.Sprintf("%.230s.%016x%s", l.id.dirName(), rand.Uint64(), ending))
		if err := s.files.Rename(l.dir, path); err != nil {
			return nil, s.fail(err)
		}
		moved, paths = append(moved, l), append(paths, path)
	}
	for _, dir := range s.dirs {
		if slices.ContainsFunc(moved, func(l *Log) bool { return l.home == dir }) {
			if err := s.files.SyncDir(dir.path); err != nil {
				return nil, s.fail(err)
			}
		}
	}
	for _, l := range moved {
		s.forget(l)
	}
	return paths, nil
}

// emptyTrash removes deleted logs. What it does not get to, the next Open finds again.
func (s *Store) emptyTrash(ctx context.Context) {
	for {
		s.mu.Lock()
		paths := s.trash
		s.trash = nil
		s.mu.Unlock()
		for _, path := range paths {
			if ctx.Err() != nil {
				return
			}
			if err := s.files.Remove(path); err != nil {
				s.options.Logger.Warn("a deleted log's files could not be removed", zap.Error(err))
			}
		}
		select {
		case <-s.trashed:
		case <-ctx.Done():
			return
		}
	}
}
