package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// syncfsReportsErrors reports whether this is Linux 5.8 or later. Before that, syncfs succeeds whatever has failed.
var syncfsReportsErrors = sync.OnceValue(func() bool {
	var name unix.Utsname
	var major, minor int
	if unix.Uname(&name) != nil {
		return false
	}
	_, err := fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return err == nil && (major > 5 || major == 5 && minor >= 8)
})

// openFileSystem trusts only ext4 and XFS. On others, such as those of FUSE, syncfs may do less than an fsync of each file.
func openFileSystem(dir string) (File, error) {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Type != unix.EXT4_SUPER_MAGIC && stat.Type != unix.XFS_SUPER_MAGIC || !syncfsReportsErrors() {
		return nil, errors.ErrUnsupported
	}
	f, err := openFile(dir, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return fileSystem{osFile{f}}, nil
}

type fileSystem struct{ osFile }

// Sync ends with an fsync of the directory. Before Linux 5.17, syncfs drops the errors of the file system's own
// journal. And on an ext4 without a journal, it writes the last blocks after it has flushed the disk's cache.
func (f fileSystem) Sync() error {
	if err := unix.Syncfs(int(f.Fd())); err != nil {
		return &fs.PathError{Op: "syncfs", Path: f.Name(), Err: err}
	}
	return f.File.Sync()
}
