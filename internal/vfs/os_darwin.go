package vfs

import "golang.org/x/sys/unix"

// Reserve does nothing, because APFS writes every change to new blocks anyway.
func (osFile) Reserve(_, _ int64) {}

func blockSize(stat *unix.Statfs_t) int64 { return int64(stat.Bsize) }
