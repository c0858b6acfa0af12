package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

const groupAndOthers, others fs.FileMode = 0o077, 0o007

// MakePrivate takes every right from the group and from others on a file, or on a directory and
// all below it. The directory is changed last, so one that is private already needs no walk. A
// path that is missing is no error, and symbolic links below the path are not followed.
func MakePrivate(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&groupAndOthers == 0 {
		return unlessMissing(err)
	}
	if info.IsDir() {
		var entries []fs.DirEntry
		entries, err = os.ReadDir(path)
		for _, entry := range entries {
			if entry.Type()&fs.ModeSymlink == 0 {
				err = errors.Join(err, MakePrivate(filepath.Join(path, entry.Name())))
			}
		}
	}
	return errors.Join(unlessMissing(err), unlessMissing(os.Chmod(path, info.Mode()&^groupAndOthers)))
}

// HideNames keeps others from listing a directory, unless they use it too: it is sticky like /tmp,
// or holds something that they have a right to. Only the owner can do so, and others need not, as
// on a volume that root has mounted, so a failure is not reported.
func HideNames(dir string) {
	info, err := os.Stat(dir)
	if err != nil || info.Mode()&others == 0 || info.Mode()&fs.ModeSticky != 0 {
		return
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return
	}
	for _, entry := range entries {
		if inside, err := entry.Info(); err == nil && inside.Mode()&others != 0 {
			return
		}
	}
	_ = os.Chmod(dir, info.Mode()&^others)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
