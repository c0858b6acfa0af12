package memfs

import "github.com/ikada-io/ikada/internal/vfs"

// MountOf returns the zero value, since this file system has no mounts.
func (*FS) MountOf(string) vfs.Mount { return vfs.Mount{} }

// Device is the same for every path.
func (*FS) Device(string) (uint64, error) { return 0, nil }
