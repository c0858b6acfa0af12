// Package overlay writes the input of `go build -overlay`, which builds a program as if some source files
// had other contents. The simulation uses it to make the Go runtime deterministic, and to take a safety rule
// out of the broker. No file on disk changes, and the product's own build never uses an overlay.
package overlay

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Edit replaces text in one source file.
type Edit struct {
	// File is relative to the root that is given to Overlay.Apply.
	File     string
	Old, New string
	// Everywhere replaces each occurrence of Old. Without it, Old must occur exactly once.
	Everywhere bool
}

// Overlay holds the new contents of source files, by their absolute paths.
type Overlay map[string]string

// Apply makes the edits to files below root. It fails if a file is not as an edit expects.
func (o Overlay) Apply(root string, edits ...Edit) error {
	for _, edit := range edits {
		path := filepath.Join(root, edit.File)
		text, edited := o[path]
		if !edited {
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			text = string(data)
		}
		if count := strings.Count(text, edit.Old); count == 0 || count > 1 && !edit.Everywhere {
			return fmt.Errorf("%s has %d occurrences of %q", path, count, edit.Old)
		}
		o[path] = strings.ReplaceAll(text, edit.Old, edit.New)
	}
	return nil
}

// Write stores the overlay in dir, and returns the argument for the -overlay flag.
func (o Overlay) Write(dir string) (string, error) {
	replacements := map[string]string{}
	for path, text := range o {
		replacements[path] = filepath.Join(dir, fmt.Sprintf("%d-%s", len(replacements), filepath.Base(path)))
		if err := os.WriteFile(replacements[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	index, err := json.Marshal(map[string]any{"Replace": replacements})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, index, 0o600)
}
