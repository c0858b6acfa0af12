package diskwatch

import (
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/vfs"
)

// watchedFS counts the operations that appends, reads and flushes wait for. Removals and truncations are
// left out, because a working disk may take long to free much space.
type watchedFS struct {
	vfs.FS
	watcher *Watcher
}

// Track runs an operation on path that goes around files, and has it watched if files is a Watcher's.
func Track(files vfs.FS, path string, operation func() error) error {
	if watched, ok := files.(watchedFS); ok {
		if d := watched.watcher.Disk(path); d != nil {
			defer d.operations.begin().end()
		}
	}
	return operation()
}

// change runs an operation that may need space.
func (f watchedFS) change(path string, operation func() error) error {
	return Track(f, path, operation)
}

func (f watchedFS) Open(path string, mode vfs.Mode) (file vfs.File, err error) {
	err = f.change(path, func() error {
		file, err = f.FS.Open(path, mode)
		return err
	})
	if d := f.watcher.Disk(path); err == nil && d != nil {
		return &watchedFile{File: file, disk: d}, nil
	}
	return file, err
}

func (f watchedFS) Mkdir(path string) error {
	return f.change(path, func() error { return f.FS.Mkdir(path) })
}

func (f watchedFS) Rename(from, to string) error {
	return f.change(from, func() error { return f.FS.Rename(from, to) })
}

func (f watchedFS) SyncDir(dir string) error {
	return Track(f, dir, func() error { return f.FS.SyncDir(dir) })
}

type watchedFile struct {
	vfs.File
	disk *Disk
	// unsynced is the number of bytes written since the last sync began.
	unsynced atomic.Int64
}

func (f *watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	defer f.disk.operations.begin().end()
	return f.File.ReadAt(p, offset)
}

func (f *watchedFile) WriteAt(p []byte, offset int64) (int, error) {
	defer f.disk.operations.begin().end()
	f.unsynced.Add(int64(len(p)))
	return f.File.WriteAt(p, offset)
}

func (f *watchedFile) Sync() error {
	operations, size := &f.disk.operations, f.unsynced.Swap(0)
	operations.syncing.Add(size)
	defer operations.syncing.Add(-size)
	defer operations.begin().end()
	return f.File.Sync()
}
