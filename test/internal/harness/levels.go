package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// Level is a cluster level, with the commit that fixed its formats.
type Level struct {
	Number int32
	Commit string
}

var levelRow = regexp.MustCompile("(?m)^\\| (\\d+) \\| `([0-9a-f]{40})` \\|")

// Levels reads the table in docs/guides/upgrades.md.
func Levels() ([]Level, error) {
	root, err := Checkout()
	if err != nil {
		return nil, err
	}
	page, err := os.ReadFile(filepath.Join(root, "docs", "guides", "upgrades.md"))
	var levels []Level
	for _, row := range levelRow.FindAllStringSubmatch(string(page), -1) {
		number := len(levels) + 1
		if row[1] != strconv.Itoa(number) {
			return nil, fmt.Errorf("docs/guides/upgrades.md names no commit for level %d", number)
		}
		levels = append(levels, Level{int32(number), row[2]})
	}
	return levels, err
}

// Source returns a directory that holds the level's commit.
func (l Level) Source() (string, error) {
	root, err := Checkout()
	if err != nil {
		return "", err
	}
	return Cached("source-"+l.Commit, func(dir string) error {
		archive := filepath.Join(dir, "source.tar")
		if err := runToEnd(Command(context.Background(), "git", "-C", root, "archive", "-o", archive, l.Commit)); err != nil {
			return fmt.Errorf("level %d needs the git history, which a shallow clone lacks: %w", l.Number, err)
		}
		return runToEnd(Command(context.Background(), "tar", "-xf", archive, "-C", dir))
	})
}

// Binary builds cmd/ikada as it was at the level's commit, once per machine, and returns its path.
func (l Level) Binary() (string, error) {
	source, err := l.Source()
	if err != nil {
		return "", err
	}
	dir, err := Cached("build-"+l.Commit, func(dir string) error {
		return runToEnd(Command(context.Background(), "go", "build", "-C", source, "-buildvcs=false", "-o", dir, "./cmd/ikada"))
	})
	return filepath.Join(dir, "ikada"), err
}
