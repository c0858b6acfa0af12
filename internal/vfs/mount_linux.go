package vfs

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// MountOf identifies a file system by its ID and by the time at which its root was made, because XFS
// derives the ID from the device's number alone.
func (files OS) MountOf(path string) (mount Mount) {
	path, _ = Resolve(files, path)
	table, _ := os.ReadFile("/proc/self/mountinfo") // Without it the mount is not known.
	for line := range strings.Lines(string(table)) {
		// A later mount at the same point hides an earlier one.
		if fields := strings.Fields(line); len(fields) > 4 {
			if point := UnescapeMountPath(fields[4]); IsWithin(path, point) && len(point) >= len(mount.Point) {
				mount.Point, mount.Root = point, UnescapeMountPath(fields[3])
			}
		}
	}
	var system unix.Statfs_t
	if unix.Statfs(mount.Point, &system) != nil {
		return Mount{}
	}
	var root unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, mount.Point, 0, unix.STATX_BTIME, &root) // The time stays zero where it is not kept.
	mount.FileSystem = fmt.Sprintf("%x %d.%09d", system.Fsid.Val, root.Btime.Sec, root.Btime.Nsec)
	return mount
}
