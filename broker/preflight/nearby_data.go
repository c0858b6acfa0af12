package preflight

import (
	"fmt"
	"path/filepath"

	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/vfs"
)

// The search for a broker's data goes maxSearchDepth levels down, and looks at no more than
// maxSearchedDirs directories, because a new broker may be given a large file system that is in other use.
const maxSearchDepth, maxSearchedDirs = 3, 2000

// checkNoDataIsNearby fails if a new broker's directory contains a broker's data directory, or lies within
// one. Its path is then probably too short or too long, and the broker would start empty beside its data.
func checkNoDataIsNearby(files vfs.FS, node config.Node) error {
	for _, dir := range node.LogDirs {
		path, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		relation, holder := "contains", findDataBelow(files, path)
		if holder == "" {
			relation, holder = "lies within", findDataAbove(files, path)
		}
		if holder != "" {
			return fmt.Errorf("the data directory %s is new, so this broker would start empty, but it %s %s, which holds a broker's data; "+
				"to use that data, name %[3]s with --data-dir or in log.dirs, and for a new broker name a directory elsewhere", dir, relation, holder)
		}
	}
	return nil
}

// areDefaults reports whether outer and inner are where `ikada serve` and `ikada dev` keep their data unless
// they are told otherwise. Nobody has mistyped those.
func areDefaults(outer, inner string) bool {
	matches, _ := filepath.Match("broker[0-9]*", filepath.Base(inner)) // The pattern is valid.
	return matches && filepath.Dir(inner) == outer && filepath.Base(outer) == "ikada-data"
}

func holdsData(files vfs.FS, dir string) bool {
	_, err := metaprops.Read(files, []string{dir})
	return err == nil
}

// findDataBelow returns the nearest data directory below dir, or "". It follows no link, which may lead to a
// disk that has nothing to do with this broker.
func findDataBelow(files vfs.FS, dir string) string {
	level, searched := []string{dir}, 0
	for range maxSearchDepth {
		var next []string
		for _, parent := range level {
			entries, _ := files.List(parent) // What cannot be read shows nothing.
			for _, entry := range entries {
				if !entry.IsDir || entry.IsLink {
					continue
				}
				path := filepath.Join(parent, entry.Name)
				if holdsData(files, path) && !areDefaults(dir, path) {
					return path
				}
				if searched++; searched == maxSearchedDirs {
					return ""
				}
				next = append(next, path)
			}
		}
		level = next
	}
	return ""
}

func findDataAbove(files vfs.FS, dir string) string {
	for above := dir; above != filepath.Dir(above); {
		if above = filepath.Dir(above); holdsData(files, above) && !areDefaults(above, dir) {
			return above
		}
	}
	return ""
}
