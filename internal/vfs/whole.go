package vfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
)

// ReadFile returns a file's contents.
func ReadFile(files FS, path string) ([]byte, error) {
	size, err := files.Size(path)
	if err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	return data, With(files, path, ReadOnly, func(f File) error {
		_, err := f.ReadAt(data, 0)
		return err
	})
}

// WriteFile sets a file's contents, without syncing.
func WriteFile(files FS, path string, data []byte) error {
	return With(files, path, Empty, func(f File) error {
		_, err := f.WriteAt(data, 0)
		return err
	})
}

// TemporarySuffix ends the name under which a file's next contents are written.
const TemporarySuffix = ".tmp"

// ReplaceFile sets a file's contents durably. A crash leaves the old contents or the new.
func ReplaceFile(files FS, path string, data []byte) error {
	temporary := path + TemporarySuffix
	err := With(files, temporary, Empty, func(f File) error {
		if _, err := f.WriteAt(data, 0); err != nil {
			return err
		}
		return f.Sync()
	})
	if err != nil {
		return err
	}
	if err := files.Rename(temporary, path); err != nil {
		return err
	}
	return files.SyncDir(filepath.Dir(path))
}

// With opens a file for the length of one call.
func With(files FS, path string, mode Mode, use func(File) error) error {
	f, err := files.Open(path, mode)
	if err != nil {
		return err
	}
	return errors.Join(use(f), f.Close())
}

// EnsureDir durably creates a directory and its parents, as far as they are missing.
func EnsureDir(files FS, dir string) error {
	parent := filepath.Dir(dir)
	if _, err := files.Size(dir); err == nil {
		return syncNameIfEmpty(files, dir)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := EnsureDir(files, parent); err != nil {
		return err
	}
	if err := files.Mkdir(dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return files.SyncDir(parent)
}

// syncNameIfEmpty completes the work of a process that may have died between making dir and syncing its parent.
// Someone else may have made dir in a place that this user cannot sync, so only an I/O error counts.
func syncNameIfEmpty(files FS, dir string) error {
	entries, err := files.List(dir)
	if err == nil && len(entries) == 0 {
		err = files.SyncDir(filepath.Dir(dir))
	}
	if errors.Is(err, syscall.EIO) {
		return err
	}
	return nil
}
