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

// Track runs an operation on path and watches it. It is for code that cannot use the Watcher's file system.
func (w *Watcher) Track(path string, operation func() error) error {
	if d := w.Disk(path); d != nil {
		defer d.operations.begin().end()
	}
	return operation()
}

// OnNoSpace sets the function that is called when an operation finds the disk wholly full, before the
// operation is tried once more. That is safe for all but a sync, which is never repeated.
func (d *Disk) OnNoSpace(makeRoom func()) {
	if d != nil {
		d.makeRoom.Store(&makeRoom)
	}
}

// madeRoom reports whether an operation that returned err should be tried again.
func (d *Disk) madeRoom(err error) bool {
	if err == nil || d == nil || !vfs.IsOutOfSpace(err) {
		return false
	}
	makeRoom := d.makeRoom.Load()
	if makeRoom != nil {
		(*makeRoom)()
	}
	return makeRoom != nil
}

// change runs an operation that may need space.
func (f watchedFS) change(path string, operation func() error) error {
	err := f.watcher.Track(path, operation)
	if err != nil && f.watcher.Disk(path).madeRoom(err) {
		return f.watcher.Track(path, operation)
	}
	return err
}

func (f watchedFS) Open(path string, mode vfs.Mode) (file vfs.File, err error) {
	err = f.change(path, func() error {
		file, err = f.FS.Open(path, mode)
		return err
	})
	// A sync of the whole file system also waits for other programs' files, however much they have written.
	if d := f.watcher.Disk(path); err == nil && d != nil && mode != vfs.FileSystem {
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
	return f.watcher.Track(dir, func() error { return f.FS.SyncDir(dir) })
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
	f.disk.operations.written.Add(int64(len(p)))
	n, err := f.File.WriteAt(p, offset)
	if f.disk.madeRoom(err) {
		return f.File.WriteAt(p, offset)
	}
	return n, err
}

func (f *watchedFile) WriteBack(offset, length int64) error {
	operations := &f.disk.operations
	operations.syncing.Add(length)
	defer operations.syncing.Add(-length)
	defer operations.begin().end()
	return f.File.WriteBack(offset, length)
}

func (f *watchedFile) Sync() error {
	operations, size := &f.disk.operations, f.unsynced.Swap(0)
	operations.syncing.Add(size)
	defer operations.syncing.Add(-size)
	defer operations.begin().end()
	return f.File.Sync()
}
