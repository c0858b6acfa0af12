package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// Level is a cluster level, with a commit whose build supports none higher.
type Level struct {
	Number int32
	Commit string
}

var (
	levelRow    = regexp.MustCompile("(?m)^\\| (\\d+) \\| `([0-9a-f]{40})` \\|")
	lastRelease = regexp.MustCompile("The last release is commit\\s`([0-9a-f]{40})`, which supports up to level (\\d+)")
)

func upgradesPage() (string, error) {
	root, err := Checkout()
	if err != nil {
		return "", err
	}
	page, err := os.ReadFile(filepath.Join(root, "docs", "guides", "upgrades.md"))
	return string(page), err
}

// Levels reads the commits that fixed each level's formats from the table in docs/guides/upgrades.md.
func Levels() ([]Level, error) {
	page, err := upgradesPage()
	var levels []Level
	for _, row := range levelRow.FindAllStringSubmatch(page, -1) {
		number := len(levels) + 1
		if row[1] != strconv.Itoa(number) {
			return nil, fmt.Errorf("docs/guides/upgrades.md names no commit for level %d", number)
		}
		levels = append(levels, Level{int32(number), row[2]})
	}
	return levels, err
}

// LastRelease reads the commit of the last release from the same page.
func LastRelease() (Level, error) {
	page, err := upgradesPage()
	found := lastRelease.FindStringSubmatch(page)
	if found == nil {
		return Level{}, errors.Join(err, errors.New("docs/guides/upgrades.md does not name the last release's commit and level"))
	}
	number, err := strconv.ParseInt(found[2], 10, 32)
	return Level{int32(number), found[1]}, err
}

// Source returns a directory that holds the level's commit.
func (l Level) Source() (string, error) { return sourceAt(l.Commit) }

func sourceAt(commit string) (string, error) {
	root, err := Checkout()
	if err != nil {
		return "", err
	}
	return Cached("source-"+commit, func(dir string) error {
		archive := filepath.Join(dir, "source.tar")
		if err := runToEnd(Command(context.Background(), "git", "-C", root, "archive", "-o", archive, commit)); err != nil {
			return fmt.Errorf("commit %s needs the git history, which a shallow clone lacks: %w", commit, err)
		}
		return runToEnd(Command(context.Background(), "tar", "-xf", archive, "-C", dir))
	})
}

// Binary builds cmd/ikada as it was at the level's commit, once per machine, and returns its path.
func (l Level) Binary() (string, error) { return BinaryAt(l.Commit) }

// BinaryAt builds cmd/ikada as it was at a git revision, once per machine, and returns its path.
func BinaryAt(revision string) (string, error) {
	// The cache is keyed by the full hash, because a branch name may move.
	hash, err := Command(context.Background(), "git", "rev-parse", "--verify", "--end-of-options", revision+"^{commit}").Output()
	if err != nil {
		return "", fmt.Errorf("%q is not a commit in this clone, which may be shallow: %w", revision, err)
	}
	commit := strings.TrimSpace(string(hash))
	source, err := sourceAt(commit)
	if err != nil {
		return "", err
	}
	dir, err := Cached("build-"+commit, func(dir string) error {
		return runToEnd(Command(context.Background(), "go", "build", "-C", source, "-buildvcs=false", "-o", dir, "./cmd/ikada"))
	})
	return filepath.Join(dir, "ikada"), err
}
