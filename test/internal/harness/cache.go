package harness

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Cached returns the directory called name in the user's cache, outside the
// checkout, after calling fill on it unless an earlier call has succeeded.
// Concurrent processes wait for each other. The name must change with the content.
func Cached(name string, fill func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "ikada", name)
	complete := filepath.Join(dir, ".complete")
	return dir, withLock(dir+".lock", func() error {
		if _, err := os.Stat(complete); err == nil {
			return nil
		}
		if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
			return err
		}
		if err := fill(dir); err != nil {
			return err
		}
		return os.WriteFile(complete, nil, 0o644)
	})
}

func withLock(path string, action func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock := flock.New(path)
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(action(), lock.Unlock())
}
