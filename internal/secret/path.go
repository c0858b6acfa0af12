package secret

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// An operator may give a secret where the name of its file is expected. So a message quotes such a
// setting only if it is clearly a path. This looks at the machine's own file system whatever the
// broker runs on, since it only decides how an error is worded.

// NotShown stands in a message for text that may be a secret.
const NotShown = "(not shown, since it may be a secret)"

var (
	pathCharacters = regexp.MustCompile(`^[\pL\pN_./~@ -]+$`)
	knownExtension = regexp.MustCompile(`\.(pem|crt|p12|pfx|jks|properties)$`)
	// usualName has the names that the manual uses. Their extensions alone would not do, since a password
	// may well be "top.secret".
	usualName = regexp.MustCompile(`(^|/)(cluster\.secret|admin\.password)$`)
)

// IsPlainlyPath says whether text names a file that exists, begins with a directory that exists,
// has the extension of a store or a properties file, or is the usual name of a secret's file. A slash
// alone proves nothing, as base64 has slashes.
func IsPlainlyPath(text string) bool {
	if _, err := os.Lstat(text); err == nil || text == "" {
		return true
	}
	if !pathCharacters.MatchString(text) {
		return false
	}
	if knownExtension.MatchString(text) || usualName.MatchString(text) {
		return true
	}
	below := strings.TrimLeft(text, "/")
	first, _, found := strings.Cut(below, "/")
	info, err := os.Stat(filepath.Join(text[:len(text)-len(below)], first))
	return found && err == nil && info.IsDir()
}

// ShowPath returns path if a message may have it, and otherwise NotShown.
func ShowPath(path string) string {
	if IsPlainlyPath(path) {
		return path
	}
	return NotShown
}

// HidePath takes the path out of an error from expanding or reading it, unless it is plainly a path.
// If a relative path is missing, it adds the working directory, which is the likeliest cause.
func HidePath(path string, err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		hidden := &fs.PathError{Op: failure.Op, Path: ShowPath(failure.Path), Err: failure.Err}
		if dir, err := filepath.Abs("."); err == nil && errors.Is(hidden, fs.ErrNotExist) && !filepath.IsAbs(failure.Path) {
			return fmt.Errorf("%w (relative to the working directory, %s)", hidden, dir)
		}
		return hidden
	}
	if IsPlainlyPath(path) {
		return err
	}
	return errors.New("the file's name " + NotShown + " begins with a ~ that stands for no known home directory")
}
