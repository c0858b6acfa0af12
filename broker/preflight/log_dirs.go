package preflight

import (
	"fmt"
	"regexp"

	"github.com/ikada-io/ikada/broker/internal/logdirs"
	"github.com/ikada-io/ikada/internal/config"
)

// DirWarnings lists the directories that a start would give up or run without. It returns nothing if Check
// fails because of them, or if they cannot be read.
func DirWarnings(o Options) []string {
	layout, err := logdirs.Find(logdirs.Options{Env: o.Env, RaftBackend: o.RaftBackend, Node: o.Settings.Node()})
	if err != nil {
		return nil
	}
	return layout.Warnings()
}

// secondPath matches where a second absolute path begins in a list that has the wrong separator.
var secondPath = regexp.MustCompile(`[\s;:]/`)

// checkDirsAreSeparated fails if a new directory's name is really several paths. The broker would create
// that name, and start empty beside its data.
func checkDirsAreSeparated(node config.Node) error {
	for _, dir := range node.LogDirs {
		if secondPath.MatchString(dir) {
			return fmt.Errorf("log.dirs names the one directory %q, so this broker would start empty; separate directories with commas", dir)
		}
	}
	return nil
}
