// Package homedir expands a ~ at the start of a path. A shell does not do so in a file, in a
// variable or after --flag=, and the path would then name a directory called "~".
package homedir

import (
	"fmt"
	"os"
	"os/user"
	"strings"
)

// Expand replaces a leading ~ or ~USER with that home directory. It returns any other path unchanged.
func Expand(path string) (string, error) {
	if !strings.HasPrefix(path, "~") {
		return path, nil
	}
	name, _, _ := strings.Cut(path[1:], "/")
	home, err := homeOf(name)
	if err != nil {
		return "", fmt.Errorf("cannot tell which directory ~%s is (%w); give the whole path", name, err)
	}
	return home + path[1+len(name):], nil
}

func homeOf(name string) (string, error) {
	if name == "" {
		return os.UserHomeDir()
	}
	account, err := user.Lookup(name)
	if err != nil {
		return "", err
	}
	return account.HomeDir, nil
}
