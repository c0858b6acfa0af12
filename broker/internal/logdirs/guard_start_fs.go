package logdirs

import (
	"io"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
)

// startFS passes each operation in one of the broker's directories through await.
type startFS struct {
	vfs.FS
	dirs   []*guardedDir
	logger *zap.Logger
}

// dirOf returns the directory that holds path, or nil if there is none or its operations are not watched.
func (f startFS) dirOf(path string) *guardedDir {
	path = absolute(path)
	for _, d := range f.dirs {
		if vfs.IsWithin(path, d.path) {
			if d.start.phase.Load() == running {
				return nil
			}
			return d
		}
	}
	return nil
}

func (f startFS) do(d *guardedDir, operation func() error) error {
	_, err := await(d, f.logger, func() (struct{}, error) { return struct{}{}, operation() })
	return err
}

func (f startFS) sync(d *guardedDir, operation func() error) error {
	err := f.do(d, operation)
	if d != nil && err == nil {
		d.start.syncs.Add(1)
	}
	return err
}

func (f startFS) Open(path string, mode vfs.Mode) (vfs.File, error) {
	d := f.dirOf(path)
	file, err := await(d, f.logger, func() (vfs.File, error) { return f.FS.Open(path, mode) })
	if err != nil || d == nil {
		return file, err
	}
	return &startFile{file, f, d, mode}, nil
}

func (f startFS) Lock(path string) (io.Closer, error) {
	d := f.dirOf(path)
	lock, err := await(d, f.logger, func() (io.Closer, error) { return f.FS.Lock(path) })
	if err != nil || d == nil {
		return lock, err
	}
	return startLock{lock, f, d}, nil
}

func (f startFS) Size(path string) (int64, error) {
	return await(f.dirOf(path), f.logger, func() (int64, error) { return f.FS.Size(path) })
}

func (f startFS) ReadAll(path string) ([]byte, error) {
	return await(f.dirOf(path), f.logger, func() ([]byte, error) { return f.FS.ReadAll(path) })
}

func (f startFS) List(dir string) ([]vfs.Entry, error) {
	return await(f.dirOf(dir), f.logger, func() ([]vfs.Entry, error) { return f.FS.List(dir) })
}

func (f startFS) Space(dir string) (vfs.Space, error) {
	return await(f.dirOf(dir), f.logger, func() (vfs.Space, error) { return f.FS.Space(dir) })
}

func (f startFS) RealPath(path string) (string, error) {
	return await(f.dirOf(path), f.logger, func() (string, error) { return f.FS.RealPath(path) })
}

func (f startFS) Device(path string) (uint64, error) {
	return await(f.dirOf(path), f.logger, func() (uint64, error) { return f.FS.Device(path) })
}

func (f startFS) MountOf(path string) vfs.Mount {
	// The directory's next operation reports that it has been given up.
	mount, _ := await(f.dirOf(path), f.logger, func() (vfs.Mount, error) { return f.FS.MountOf(path), nil })
	return mount
}

func (f startFS) Mkdir(path string) error {
	return f.do(f.dirOf(path), func() error { return f.FS.Mkdir(path) })
}

func (f startFS) Rename(from, to string) error {
	return f.do(f.dirOf(from), func() error { return f.FS.Rename(from, to) })
}

func (f startFS) Remove(path string) error {
	return f.do(f.dirOf(path), func() error { return f.FS.Remove(path) })
}

func (f startFS) SyncDir(dir string) error {
	return f.sync(f.dirOf(dir), func() error { return f.FS.SyncDir(dir) })
}

type startLock struct {
	lock  io.Closer
	files startFS
	dir   *guardedDir
}

func (l startLock) Close() error { return l.dir.close(l.files.logger, l.lock) }

// startFile is a file that was opened during a start. It may stay in use for long after that, so its
// methods allocate nothing once the broker runs.
type startFile struct {
	vfs.File
	files startFS
	dir   *guardedDir
	mode  vfs.Mode
}

func (f *startFile) isWatched() bool { return f.dir.start.phase.Load() != running }

// buffer returns memory for an operation that may outlive its caller.
func (f *startFile) buffer(size int) []byte {
	if f.mode == vfs.Direct {
		return vfs.AlignedBuffer(size)
	}
	return make([]byte, size)
}

// mayBeAbandoned is false for the reads and writes of a needed directory, which then need no copy.
func (f *startFile) mayBeAbandoned() bool {
	phase := f.dir.start.phase.Load()
	return phase == dispensable || phase == givenUp
}

func (f *startFile) ReadAt(p []byte, offset int64) (int, error) {
	if !f.mayBeAbandoned() {
		return f.File.ReadAt(p, offset)
	}
	own := f.buffer(len(p))
	n, err := await(f.dir, f.files.logger, func() (int, error) { return f.File.ReadAt(own, offset) })
	return copy(p, own[:n]), err
}

func (f *startFile) WriteAt(p []byte, offset int64) (int, error) {
	if !f.mayBeAbandoned() {
		return f.File.WriteAt(p, offset)
	}
	own := f.buffer(len(p))
	copy(own, p)
	return await(f.dir, f.files.logger, func() (int, error) { return f.File.WriteAt(own, offset) })
}

func (f *startFile) Sync() error {
	if !f.isWatched() {
		return f.File.Sync()
	}
	return f.files.sync(f.dir, f.File.Sync)
}

func (f *startFile) Truncate(size int64) error {
	if !f.isWatched() {
		return f.File.Truncate(size)
	}
	return f.files.do(f.dir, func() error { return f.File.Truncate(size) })
}

func (f *startFile) WriteBack(offset, length int64) error {
	if !f.isWatched() {
		return f.File.WriteBack(offset, length)
	}
	return f.files.do(f.dir, func() error { return f.File.WriteBack(offset, length) })
}

func (f *startFile) Reserve(offset, length int64) {
	if !f.isWatched() {
		f.File.Reserve(offset, length)
		return
	}
	_ = f.files.do(f.dir, func() error { f.File.Reserve(offset, length); return nil }) // It is only a hint.
}

func (f *startFile) Close() error { return f.dir.close(f.files.logger, f.File) }
