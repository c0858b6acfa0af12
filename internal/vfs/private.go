package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

const groupAndOthers, others fs.FileMode = 0o077, 0o007

// MakePrivate removes all permissions of the group and of others from a file, or from a directory and
// everything below it. A directory is changed last, so one that is already private needs no walk. A
// missing path is no error, and symbolic links below the path are not followed.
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

// HideNames keeps other users from listing a directory. It leaves alone a directory that they use too:
// one that is sticky like /tmp, or that holds something they may access. It reports no failure,
// because a broker need not own its directory, for instance on a volume that root has mounted.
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
