package vfs

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

const directFlag = unix.O_DIRECT

// Sync uses fdatasync, which leaves out the modification time and so saves a journal commit.
func (f osFile) Sync() error {
	err := unix.Fdatasync(int(f.Fd()))
	for err == unix.EINTR {
		err = unix.Fdatasync(int(f.Fd()))
	}
	if err != nil {
		return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
	}
	return nil
}

// Reserve ignores failure: the write that follows reports a real problem.
func (f osFile) Reserve(offset, length int64) {
	_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, length)
}

// WriteBack does nothing where a sandbox lacks or forbids the system call.
func (f osFile) WriteBack(offset, length int64) error {
	switch err := unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE|unix.SYNC_FILE_RANGE_WAIT_AFTER); err {
	case nil, unix.EINTR, unix.ENOSYS, unix.EOPNOTSUPP, unix.EPERM:
		return nil
	default:
		return &fs.PathError{Op: "sync_file_range", Path: f.Name(), Err: err}
	}
}

func blockSize(stat *unix.Statfs_t) int64 { return int64(stat.Frsize) } //nolint:unconvert // it is narrower on some processors
