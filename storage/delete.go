package storage

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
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

// Ignore takes a log out of the store until the next Open, and leaves its directory as it is.
func (s *Store) Ignore(l *Log) {
	if l.shut() {
		s.forget(l)
	}
}

// moveAway renames the logs, with one sync for each directory that this changes.
func (s *Store) moveAway(logs []*Log, ending string) (paths []string, err error) {
	if err := s.failed(); err != nil {
		return nil, err
	}
	var moved []*Log
	var changed []string
	for _, l := range logs {
		if !l.shut() {
			continue
		}
		path, renamedIn, err := l.rename(ending)
		if err != nil {
			return nil, s.fail(err)
		}
		moved, paths, changed = append(moved, l), append(paths, path), append(changed, renamedIn)
	}
	slices.Sort(changed)
	for _, dir := range slices.Compact(changed) {
		if err := s.files.SyncDir(dir); err != nil {
			return nil, s.fail(err)
		}
	}
	for _, l := range moved {
		s.forget(l)
	}
	return paths, nil
}

// rename gives the ending to the log's directory, and returns where that is afterwards. A directory
// that is a link, or holds someone else's files, stays where it is, and its state file gets the ending.
func (l *Log) rename(ending string) (path, renamedIn string, err error) {
	files := l.store.files
	c, err := readContents(files, l.dir)
	if err != nil {
		return "", "", err
	}
	if l.linked || c.others > 0 {
		err := vfs.With(files, l.path(stateFile), vfs.Ensure, func(vfs.File) error { return nil })
		return l.dir, l.dir, errors.Join(err, files.Rename(l.path(stateFile), l.path(stateFile+ending)))
	}
	// The name is cut to stay within the 255 bytes that file systems allow.
	parent := filepath.Dir(l.dir)
	path = filepath.Join(parent, fmt.Sprintf("%.230s.%016x%s", l.id.dirName(), rand.Uint64(), ending))
	return path, parent, files.Rename(l.dir, path)
}

// removeOwnFiles removes a deleted log, but nothing else that its directory holds.
func (s *Store) removeOwnFiles(dir string) error {
	c, err := readContents(s.files, dir)
	if err != nil {
		return err
	}
	if wasMovedAway(filepath.Base(dir), deletedEnding) && c.others == 0 {
		return s.files.Remove(dir)
	}
	// The mark of deletion goes last, so that what a crash leaves is not taken for a log.
	const mark = stateFile + deletedEnding
	for _, name := range c.own {
		if name != mark {
			err = errors.Join(err, s.files.Remove(filepath.Join(dir, name)))
		}
	}
	if err := errors.Join(err, s.files.SyncDir(dir)); err != nil {
		return err
	}
	s.options.Logger.Info("keeping the directory of a deleted log, as it is a link or holds files that are not the log's", zap.String("dir", dir))
	return s.files.Remove(filepath.Join(dir, mark))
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
			if err := s.removeOwnFiles(path); err != nil {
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
