package storage

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
)

// Directories that are no longer logs end in these.
const (
	deletedSuffix = "-delete"
	straySuffix   = "-stray"
)

// Delete durably takes the logs out of the store. Their files are removed in the background.
func (m *LogManager) Delete(logs ...*Log) error {
	paths, err := m.renameLogs(logs, deletedSuffix)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trash = append(m.trash, paths...)
	notify.Poke(m.trashed)
	return nil
}

// MarkStray takes a log out of the store but keeps its files, in a directory that ends in -stray.
func (m *LogManager) MarkStray(l *Log) error {
	_, err := m.renameLogs([]*Log{l}, straySuffix)
	return err
}

// Ignore takes a log out of the store until the next Open, and leaves its directory as it is.
func (m *LogManager) Ignore(l *Log) {
	if l.shut() {
		m.forget(l)
	}
}

// renameLogs renames the logs, with one sync for each directory that this changes.
func (m *LogManager) renameLogs(logs []*Log, ending string) (paths []string, err error) {
	if err := m.failed(); err != nil {
		return nil, err
	}
	var moved []*Log
	var changed []string
	owners := map[string]*LogDir{}
	for _, l := range logs {
		if !l.shut() {
			continue
		}
		path, renamedIn, err := l.rename(ending)
		if err != nil {
			return nil, l.logDir.fail(err)
		}
		owners[renamedIn] = l.logDir
		moved, paths, changed = append(moved, l), append(paths, path), append(changed, renamedIn)
	}
	slices.Sort(changed)
	for _, dir := range slices.Compact(changed) {
		if err := m.files.SyncDir(dir); err != nil {
			return nil, owners[dir].fail(err)
		}
	}
	for _, l := range moved {
		m.forget(l)
	}
	return paths, nil
}

// rename gives the ending to the log's directory, and returns where that is afterwards. A directory
// that is a link, or holds someone else's files, stays where it is, and its state file gets the ending.
func (l *Log) rename(ending string) (path, renamedIn string, err error) {
	files := l.manager.files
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
	path = filepath.Join(parent, fmt.Sprintf("%.230s.%016x%s", l.id.dirName(), l.manager.options.Rand.Uint64(), ending))
	return path, parent, files.Rename(l.dir, path)
}

// removeOwnFiles removes a deleted log, but nothing else that its directory holds.
func (m *LogManager) removeOwnFiles(dir string) error {
	c, err := readContents(m.files, dir)
	if err != nil {
		return err
	}
	if hasRenamedSuffix(filepath.Base(dir), deletedSuffix) && c.others == 0 {
		return m.files.Remove(dir)
	}
	// The mark of deletion goes last, so that what a crash leaves is not taken for a log.
	const mark = stateFile + deletedSuffix
	for _, name := range c.own {
		if name != mark {
			err = errors.Join(err, m.files.Remove(filepath.Join(dir, name)))
		}
	}
	if err := errors.Join(err, m.files.SyncDir(dir)); err != nil {
		return err
	}
	m.options.Logger.Info("keeping the directory of a deleted log, as it is a link or holds files that are not the log's", zap.String("dir", dir))
	return m.files.Remove(filepath.Join(dir, mark))
}

// emptyTrash removes deleted logs. What it does not get to, the next Open finds again.
func (m *LogManager) emptyTrash(ctx context.Context) {
	for {
		m.mu.Lock()
		paths := m.trash
		m.trash = nil
		m.mu.Unlock()
		for _, path := range paths {
			if ctx.Err() != nil {
				return
			}
			if err := m.removeOwnFiles(path); err != nil {
				m.options.Logger.Warn("a deleted log's files could not be removed", zap.Error(err))
			}
		}
		select {
		case <-m.trashed:
		case <-ctx.Done():
			return
		}
	}
}
