package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/test/internal/segments"
)

// MetadataDir is where a data directory has its Raft store.
func MetadataDir(dataDir string) string { return filepath.Join(dataDir, "__cluster_metadata") }

// JournalDir is where a data directory has its journal.
func JournalDir(dataDir string) string { return filepath.Join(dataDir, "__journal") }

// Replicas lists the partition directories in a data directory.
func Replicas(dataDir string) []string {
	entries, _ := os.ReadDir(dataDir) // a missing directory holds nothing
	var dirs []string
	for _, entry := range entries {
		dir := filepath.Join(dataDir, entry.Name())
		if matches, _ := filepath.Match("*-[0-9]", entry.Name()); matches && len(segments.Paths(vfs.OS{}, dir)) > 0 {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Files lists the files in dir that are not empty and match one of the patterns, in order of name.
func Files(dir string, patterns ...string) []string {
	var paths []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // what cannot be read is left out
		if err != nil || entry.IsDir() {
			return nil
		}
		matches := func(pattern string) bool { ok, _ := filepath.Match(pattern, entry.Name()); return ok }
		if info, err := entry.Info(); err == nil && info.Size() > 0 && slices.ContainsFunc(patterns, matches) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
