package raftfsm

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// HasCluster says whether the store in dir belongs to a cluster, without writing. A store that
// cannot be read, or that a recovery is about to replace, counts as one that does.
func HasCluster(dir string) bool {
	if _, err := os.Stat(dir + nextSuffix); err == nil {
		return true
	}
	s, path := &Store{dir: dir}, filepath.Join(dir, storeFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return false
	}
	return s.inspect(path) != nil || s.identity.Cluster != ""
}
