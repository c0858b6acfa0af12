package memfs

import (
	"errors"
	"io"
	"io/fs"
	"syscall"
)

type file struct {
	fs     *FS
	node   *node
	path   string
	closed bool
}

func (f *file) do(op Op, operation func() error) error {
	return f.fs.do(op, f.path, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		return operation()
	})
}

func (f *file) ReadAt(dst []byte, at int64) (n int, err error) {
	err = f.do(Read, func() error {
		if n = f.node.data.readAt(dst, int(at)); n < len(dst) {
			return io.EOF
		}
		return nil
	})
	return n, err
}

func (f *file) WriteAt(data []byte, at int64) (n int, err error) {
	if len(data) == 0 {
		return 0, nil
	}
	err = f.do(Write, func() error {
		if n = f.write(data, at); n < len(data) {
			return syscall.ENOSPC
		}
		return nil
	})
	if partial, ok := errors.AsType[PartialWrite](err); ok {
		f.fs.mu.Lock()
		defer f.fs.mu.Unlock()
		n = f.write(data[:int(partial.Share*float64(len(data)))], at)
	}
	return n, err
}

// write returns how many bytes had room. A file system with blocks takes as many as fit, and any other all or none.
func (f *file) write(data []byte, at int64) int {
	if !f.fs.fits(f.node, at+int64(len(data))) {
		block := f.fs.limits.BlockBytes
		if block == 0 {
			return 0
		}
		data = data[:max(0, f.fs.spaceOf(f.node)+f.fs.free()/block*block-at)]
	}
	if len(data) > 0 {
		f.node.change(edit{at: int(at), data: keep(data)})
	}
	return len(data)
}

// PartialWrite is an error with which a Hook fails a write once a share of it has been written.
type PartialWrite struct {
	Share float64
	Err   error
}

func (p PartialWrite) Error() string { return p.Err.Error() }
func (p PartialWrite) Unwrap() error { return p.Err }

func (f *file) Truncate(size int64) error {
	return f.do(Truncate, func() error {
		f.node.change(edit{at: int(size), truncate: true})
		return nil
	})
}

func (f *file) Sync() error {
	f.fs.mu.Lock()
	changes := f.node.changes
	f.fs.mu.Unlock()
	return f.loseWritesAfter(f.do(Sync, func() error {
		f.node.sync(changes)
		return nil
	}))
}

func (f *file) WriteBack(_, _ int64) error {
	return f.loseWritesAfter(f.do(WriteBack, func() error { return nil }))
}

func (f *file) loseWritesAfter(err error) error {
	if errors.Is(err, syscall.EIO) {
		f.fs.mu.Lock()
		defer f.fs.mu.Unlock()
		f.node.loseWrites()
	}
	return err
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return fs.ErrClosed
	}
	f.closed = true
	f.fs.open--
	return nil
}

func (f *file) Reserve(offset, length int64) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.fs.limits.BlockBytes > 0 && f.fs.fits(f.node, offset+length) {
		f.node.reserved = max(f.node.reserved, offset+length)
	}
}

func (*file) Descriptor() (int, bool) { return 0, false }
