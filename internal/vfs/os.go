package vfs

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// OS is the machine's file system. What it creates only the owner can read.
type OS struct{}

var openFlags = [...]int{
	Existing: os.O_RDWR,
	Ensure:   os.O_RDWR | os.O_CREATE,
	Empty:    os.O_RDWR | os.O_CREATE | os.O_TRUNC,
	ReadOnly: os.O_RDONLY,
	Direct:   os.O_RDWR | directFlag,
}

func (OS) Open(path string, mode Mode) (File, error) {
	if mode == FileSystem {
		return openFileSystem(path)
	}
	f, err := openFile(path, openFlags[mode])
	if mode == Direct && errors.Is(err, unix.EINVAL) {
		f, err = openFile(path, openFlags[Existing])
	}
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// openFile is os.OpenFile without the five system calls in which that finds that it cannot poll a file.
func openFile(path string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o600)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		} else if err != unix.EINTR {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

func (OS) Size(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (OS) Device(path string) (uint64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return uint64(info.Sys().(*syscall.Stat_t).Dev), nil //nolint:unconvert // It is an int32 on macOS.
}

func (OS) Mkdir(path string) error      { return os.Mkdir(path, 0o700) }
func (OS) Rename(from, to string) error { return os.Rename(from, to) }
func (OS) Remove(path string) error     { return os.RemoveAll(path) }

func (OS) RemoveEmptyDir(dir string) error {
	if err := unix.Rmdir(dir); err != nil {
		return &fs.PathError{Op: "rmdir", Path: dir, Err: err}
	}
	return nil
}

func (OS) List(dir string) ([]Entry, error) {
	found, err := os.ReadDir(dir)
	entries := make([]Entry, len(found))
	for i, entry := range found {
		entries[i] = Entry{Name: entry.Name(), IsDir: entry.IsDir()}
		if entry.Type()&fs.ModeSymlink != 0 {
			target, err := os.Stat(filepath.Join(dir, entry.Name()))
			entries[i].IsDir, entries[i].IsLink = err == nil && target.IsDir(), true
		}
	}
	return entries, err
}

func (OS) SyncDir(dir string) error {
	f, err := openFile(dir, os.O_RDONLY)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (OS) Lock(path string) (io.Closer, error) {
	lock := flock.New(path)
	taken, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !taken {
		return nil, ErrLocked
	}
	return lock, nil
}

func (OS) Space(dir string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	block := blockSize(&stat)
	space := Space{Total: int64(stat.Blocks) * block, Usable: int64(stat.Bavail) * block}
	// Some file systems without a limit, such as CephFS, report more free inodes than they have in all.
	if stat.Ffree <= stat.Files && stat.Files <= math.MaxInt64 {
		space.Inodes, space.FreeInodes = int64(stat.Files), int64(stat.Ffree)
	}
	return space, nil
}

func (OS) RealPath(path string) (string, error) { return filepath.EvalSymlinks(path) }

func (OS) MaxOpenFiles() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // It fails only for an unknown resource.
	return int(min(limit.Cur, math.MaxInt32))
}

type osFile struct{ *os.File }

func (f osFile) Descriptor() (int, bool) { return int(f.Fd()), true }

func (OS) ReadAll(path string) ([]byte, error) { return os.ReadFile(path) }
