package vfs

import (
	"errors"

	"golang.org/x/sys/unix"
)

func openFileSystem(string) (File, error) { return nil, errors.ErrUnsupported }

// directFlag is zero, because macOS has no such flag.
const directFlag = 0

// WriteBack does nothing, because macOS has no call for it.
func (osFile) WriteBack(_, _ int64) error { return nil }

// Reserve does nothing, because APFS writes every change to new blocks anyway.
func (osFile) Reserve(_, _ int64) {}

func blockSize(stat *unix.Statfs_t) int64 { return int64(stat.Bsize) }
