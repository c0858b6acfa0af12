package logdirs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/vfs"
)

// forgetMarkPrefix begins the name of the empty file by which Forget tells the next start. The
// name says it all, so the broker need not be allowed to read the file.
const forgetMarkPrefix = "forget-dir."

var forgetMarkName = regexp.MustCompile(`^` + regexp.QuoteMeta(forgetMarkPrefix) + `[0-9a-f]{16}$`)

// isForgetMark recognizes exactly what Forget leaves. A start removes the marks, and a topic's name may
// have their prefix.
func isForgetMark(entry vfs.Entry) bool {
	return !entry.IsDir && forgetMarkName.MatchString(entry.Name)
}

func forgetMark(path string) string {
	return fmt.Sprintf("%s%.8x", forgetMarkPrefix, sha256.Sum256([]byte(path)))
}

// Forget gives up the missing directory at path. It takes effect at the broker's next start, unless the
// directory is back by then, and so it is safe while the broker runs.
func Forget(options Options, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	l := &Layout{options: options}
	if err := l.survey(); err != nil {
		return err
	}
	_ = l.match() // A refusal to start may be the very reason for this call.
	readable := slices.DeleteFunc(slices.Clone(l.dirs), func(d *dir) bool { return d.isBlank() || d.unusable != nil })
	there := l.firstDir(func(d *dir) bool { return d.path == path })
	isAbsent := slices.ContainsFunc(l.absent(), func(m *member) bool { return m.Path == path })
	switch {
	case len(readable) == 0:
		return errors.New("none of the data directories holds a broker's data; name the broker's file of settings, or its other directories with --data-dir")
	case there != nil && there.unusable != nil:
		return fmt.Errorf("%s cannot be read (%w); take it out of log.dirs, or put an empty directory in its place, and try again", path, there.unusable)
	case isAbsent, l.isForgotten(path), there != nil && there.isBlank():
	case there == nil && len(l.saved) == 0: // No list says which directories there were.
	case there != nil:
		return fmt.Errorf("%s is not missing, and the broker will use it; to give its data up, first take it out of log.dirs or empty it", path)
	default:
		return fmt.Errorf("this broker has no directory at %s; 'ikada cluster health', or the error with which it stops, names the one that is missing", path)
	}
	var failures []error
	for _, d := range readable {
		err := vfs.WriteFile(options.Env.FS, filepath.Join(d.path, forgetMark(path)), nil)
		if err == nil {
			err = options.Env.FS.SyncDir(d.path)
		}
		if err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) < len(readable) {
		return nil
	}
	return errors.Join(failures...)
}

// forgetCommand returns the command that gives a directory up, in quotes.
func (l *Layout) forgetCommand(path string) string {
	readable := l.firstDir(func(d *dir) bool { return !d.isBlank() && d.unusable == nil })
	return admin.ForgetDirCommand(path, readable.path)
}

// isForgotten reports whether Forget has been called for a path since the last start. A mark in a
// directory that has been offline may be older than that.
func (l *Layout) isForgotten(path string) bool {
	return l.firstDir(func(d *dir) bool { return !d.returned && slices.Contains(d.forgetMarks, forgetMark(path)) }) != nil
}
