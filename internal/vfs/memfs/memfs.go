// Package memfs is a vfs.FS in memory, for tests. A [Hook] can fail or block any operation. [FS.Kill]
// returns what a restarted process would find, and [FS.CutPower] what a rebooted machine might.
package memfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/ikada-io/ikada/internal/vfs"
)

// Op names an operation for a Hook.
type Op string

// The operations that reach a Hook.
const (
	Open      Op = "open"
	Read      Op = "read"
	Write     Op = "write"
	Truncate  Op = "truncate"
	Sync      Op = "sync"
	WriteBack Op = "writeback"
	Mkdir     Op = "mkdir"
	Rename    Op = "rename"
	Remove    Op = "remove"
	SyncDir   Op = "syncdir"
	Space     Op = "space"
)

// Hook runs before an operation, with no lock held. An error fails the operation.
type Hook func(op Op, path string) error

// FS implements vfs.FS for absolute paths.
type FS struct {
	mu       sync.Mutex
	root     *node
	capacity int64
	limits   Limits
	hook     Hook
	locks    map[string]bool
	open     int
}

// New returns an empty file system of the given size.
func New(capacity int64) *FS {
	return &FS{root: newDir(), capacity: capacity, locks: map[string]bool{}}
}

// SetHook replaces the hook; nil removes it.
func (m *FS) SetHook(hook Hook) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// SetCapacity changes the size, as if other files had taken space or given it back.
func (m *FS) SetCapacity(capacity int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = capacity
}

// OpenFiles counts the files not yet closed.
func (m *FS) OpenFiles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open
}

// do runs the hook, then the operation under the lock.
func (m *FS) do(op Op, path string, operation func() error) error {
	m.mu.Lock()
	hook := m.hook
	m.mu.Unlock()
	var err error
	if hook != nil {
		err = hook(op, path)
	}
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		err = operation()
	}
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return &fs.PathError{Op: string(op), Path: path, Err: err}
}

// inDir is do for an operation on one name of a directory.
func (m *FS) inDir(op Op, path string, operation func(dir *node, name string) error) error {
	return m.do(op, path, func() error {
		dir := m.find(filepath.Dir(path))
		if dir == nil {
			return fs.ErrNotExist
		}
		return operation(dir, m.storedName(dir, filepath.Base(path)))
	})
}

func (m *FS) find(path string) *node {
	n := m.root
	for name := range strings.SplitSeq(path, "/") {
		if name != "" && n != nil {
			n = n.entries[m.storedName(n, name)]
		}
	}
	return n
}

func (m *FS) Open(path string, mode vfs.Mode) (opened vfs.File, err error) {
	if mode == vfs.FileSystem {
		return m.openFileSystem(path)
	}
	err = m.inDir(Open, path, func(dir *node, name string) error {
		n := dir.entries[name]
		switch {
		case n == nil && (mode == vfs.Existing || mode == vfs.Direct || mode == vfs.ReadOnly):
			return fs.ErrNotExist
		case n == nil:
			n = &node{}
			if err := m.create(dir, name, n); err != nil {
				return err
			}
		case mode == vfs.Empty:
			n.change(edit{truncate: true})
		}
		m.open++
		opened = &file{fs: m, node: n, path: path}
		return nil
	})
	return opened, err
}

// ReadAll reads to the end of the file that it has opened, which may have replaced the one that it has measured.
func (m *FS) ReadAll(path string) ([]byte, error) {
	size, err := m.Size(path)
	if err != nil || size == 0 {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	err = vfs.With(m, path, vfs.ReadOnly, func(f vfs.File) error {
		_, err := data.ReadFrom(io.NewSectionReader(f, 0, math.MaxInt64))
		return err
	})
	return data.Bytes(), err
}

func (m *FS) Size(path string) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.find(path)
	if n == nil {
		return 0, &fs.PathError{Op: "stat", Path: path, Err: fs.ErrNotExist}
	}
	return int64(n.data.size), nil
}

func (m *FS) Mkdir(path string) error {
	return m.inDir(Mkdir, path, func(dir *node, name string) error {
		if dir.entries[name] != nil {
			return fs.ErrExist
		}
		return m.create(dir, name, newDir())
	})
}

func (m *FS) List(path string) (entries []vfs.Entry, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir := m.find(path)
	if dir == nil {
		return nil, &fs.PathError{Op: "list", Path: path, Err: fs.ErrNotExist}
	}
	for _, name := range slices.Sorted(maps.Keys(dir.entries)) {
		entries = append(entries, vfs.Entry{Name: name, IsDir: dir.entries[name].entries != nil})
	}
	return entries, nil
}

func (m *FS) Rename(from, to string) error {
	return m.inDir(Rename, from, func(dir *node, name string) error {
		if dir.entries[name] == nil {
			return fs.ErrNotExist
		}
		if filepath.Dir(from) != filepath.Dir(to) {
			return syscall.EXDEV
		}
		if err := m.checkName(filepath.Base(to)); err != nil {
			return err
		}
		dir.link(links{name: nil, m.storedName(dir, filepath.Base(to)): dir.entries[name]})
		return nil
	})
}

func (m *FS) Remove(path string) error {
	return m.do(Remove, path, func() error {
		if m.find(path) != nil {
			dir := m.find(filepath.Dir(path))
			dir.link(links{m.storedName(dir, filepath.Base(path)): nil})
		}
		return nil
	})
}

func (m *FS) RemoveEmptyDir(path string) error {
	return m.inDir(Remove, path, func(dir *node, name string) error {
		switch found := dir.entries[name]; {
		case found == nil:
			return fs.ErrNotExist
		case found.entries == nil:
			return syscall.ENOTDIR
		case len(found.entries) > 0:
			return syscall.ENOTEMPTY
		}
		dir.link(links{name: nil})
		return nil
	})
}

func (m *FS) SyncDir(path string) error {
	m.mu.Lock()
	dir, changes := m.find(path), 0
	if dir != nil {
		changes = dir.changes
	}
	m.mu.Unlock()
	return m.do(SyncDir, path, func() error {
		if dir == nil {
			return fs.ErrNotExist
		}
		dir.sync(changes)
		return nil
	})
}

func (m *FS) Space(path string) (space vfs.Space, err error) {
	err = m.do(Space, path, func() error {
		space = vfs.Space{Total: m.capacity, Usable: m.free()}
		if inodes := m.limits.Inodes; inodes > 0 {
			space.Inodes, space.FreeInodes = inodes, max(0, inodes-m.root.count())
		}
		return nil
	})
	return space, err
}

// RealPath returns path, since this file system has no symbolic links.
func (*FS) RealPath(path string) (string, error) { return path, nil }

func (*FS) MaxOpenFiles() int { return 4096 }

func (m *FS) Lock(path string) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.locks[path] {
		return nil, vfs.ErrLocked
	}
	m.locks[path] = true
	return lock{m, path}, nil
}

type lock struct {
	fs   *FS
	path string
}

func (l lock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.fs.locks, l.path)
	return nil
}
