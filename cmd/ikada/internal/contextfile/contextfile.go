// Package contextfile keeps the user's named contexts. A context is the connection flags of one cluster, with that
// cluster's ID. The file may hold passwords, so only its owner can read it, and no error quotes it.
package contextfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"go.yaml.in/yaml/v3"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/homedir"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/vfs"
)

// PathVariable names another file than the one in the user's configuration directory.
const PathVariable = config.ClientVariablePrefix + "CONTEXTS_FILE"

// The keys of a Context that need code of their own. The others are only passed on as flags.
const (
	BootstrapKey     = "bootstrap-server"
	ClusterIDKey     = "cluster-id"
	CommandConfigKey = "command-config"
	PasswordKey      = "password"
	passwordFileKey  = "password-file"
	TokenURLKey      = "oauth-token-url"
)

// AnyCluster, as a context's cluster ID, turns the check off.
const AnyCluster = "any"

var (
	// Keys lists what a Context may have, in the order in which it is shown.
	Keys = []string{
		BootstrapKey, ClusterIDKey, CommandConfigKey, "tls", "tls-ca", "tls-cert", "tls-key",
		"user", PasswordKey, passwordFileKey, "sasl-mechanism", TokenURLKey, "oauth-scope", "oauth-ca",
	}
	// PathKeys are those of Keys that name a file.
	PathKeys = []string{CommandConfigKey, "tls-ca", "tls-cert", "tls-key", passwordFileKey, "oauth-ca"}
)

// Context has values by the names in Keys. None is empty.
type Context map[string]string

// File is the contents of the file.
type File struct {
	Path string `yaml:"-"`
	// Current is the context that `ikada context use` has chosen, or empty.
	Current  string             `yaml:"current,omitempty"`
	Contexts map[string]Context `yaml:"contexts"`
}

const (
	maxFileBytes = 1 << 20
	lockWait     = 10 * time.Second
)

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]{0,63}$`)

// CheckName refuses a name that would be hard to type, or would look like an address or a path.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%.80q cannot name a context; use up to 64 letters, digits, dots, hyphens and underscores, and begin with a letter or a digit", name)
	}
	return nil
}

// Names lists the contexts in order.
func (f File) Names() []string { return slices.Sorted(maps.Keys(f.Contexts)) }

// Get returns a context. The error for a missing one suggests a near name.
func (f File) Get(name string) (Context, error) {
	if found, exists := f.Contexts[name]; exists {
		return found, nil
	}
	if near, found := operations.NearName(name, f.Names()); found {
		return nil, fmt.Errorf("context %q does not exist; did you mean %q?", name, near)
	}
	return nil, fmt.Errorf("context %.80q does not exist; 'ikada context list' shows those that do", name)
}

var errNoDirectory = errors.New("there is no place for contexts, because $HOME is not set; name a file in $" + PathVariable)

func locate() (string, error) {
	if path, set := os.LookupEnv(PathVariable); set && strings.TrimSpace(path) == "" {
		return "", fmt.Errorf("$%s is empty; give it a value, or remove it", PathVariable)
	} else if set {
		return homedir.Expand(path)
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", errNoDirectory
	}
	return filepath.Join(dir, "ikada", "contexts.yaml"), nil
}

// Load reads the file. A user who has no file, or no home directory, has no contexts.
func Load() (File, error) {
	path, err := locate()
	if errors.Is(err, errNoDirectory) {
		return File{}, nil
	} else if err != nil {
		return File{}, err
	}
	return load(path)
}

func load(path string) (File, error) {
	f := File{Path: path, Contexts: map[string]Context{}}
	// A directory that cannot be entered is another user's, as when a container inherits root's $HOME.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return f, nil
	}
	if err := f.read(); err != nil {
		return File{}, fmt.Errorf("cannot use the contexts in %s: %w", path, err)
	}
	return f, nil
}

func (f *File) read() error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("the file is larger than %d bytes", maxFileBytes)
	}
	if err := f.parse(data); err != nil {
		return err
	}
	hasPassword := slices.ContainsFunc(f.Names(), func(name string) bool { return f.Contexts[name][PasswordKey] != "" })
	switch mode := info.Mode().Perm(); {
	case hasPassword && mode&0o077 != 0:
		return errors.New("it holds a password, and other users have access to it; run chmod 600 on it")
	case len(f.Contexts) > 0 && mode&0o002 != 0:
		return errors.New("any user can change it, and so have your credentials sent elsewhere; run chmod 600 on it")
	}
	return nil
}

// Change applies edit to the file, unless edit fails. Commands that run at the same time lose none of each other's
// changes, and a reader sees the file either before or after.
func Change(ctx context.Context, edit func(*File) error) (File, error) {
	path, err := locate()
	if err != nil {
		return File{}, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil { // Renaming over a link would replace the link.
		path = target
	}
	lock := flock.New(path+".lock", flock.SetPermissions(0o600))
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		_, err = lock.TryLockContext(ctx, 10*time.Millisecond)
	}
	if err != nil {
		return File{}, fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	f, err := load(path)
	if err == nil {
		err = edit(&f)
	}
	if err != nil {
		return File{}, err
	}
	text, err := f.encode()
	if err == nil {
		err = vfs.ReplaceFile(vfs.OS{}, path, text)
	}
	if err != nil {
		return File{}, fmt.Errorf("cannot write %s: %w", path, err)
	}
	return f, nil
}

// encode refuses contents that could not be read again, since that would stop every command.
func (f File) encode() ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(f), encoder.Close()); err != nil {
		return nil, err
	}
	if text.Len() > maxFileBytes {
		return nil, fmt.Errorf("it would be larger than %d bytes", maxFileBytes)
	}
	return text.Bytes(), (&File{Contexts: map[string]Context{}}).parse(text.Bytes())
}
