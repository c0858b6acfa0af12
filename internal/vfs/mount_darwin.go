package vfs

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// MountOf identifies a file system by the time at which its root was made.
func (files OS) MountOf(path string) Mount {
	path, _ = Resolve(files, path)
	var system unix.Statfs_t
	if unix.Statfs(path, &system) != nil {
		return Mount{}
	}
	point := unix.ByteSliceToString(system.Mntonname[:])
	var root unix.Stat_t
	if unix.Stat(point, &root) != nil {
		return Mount{}
	}
	return Mount{Point: point, Root: "/", FileSystem: fmt.Sprintf("%d.%09d", root.Btim.Sec, root.Btim.Nsec)}
}
