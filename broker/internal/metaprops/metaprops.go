// Package metaprops is the file that says whose a broker's partition data is, for the day when the
// metadata store cannot. While the store is sound this is only a copy.
package metaprops

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

const fileName = "enrolment"

// Properties is stored, sealed, in every data directory.
type Properties struct {
	Identity  raftfsm.Identity           `cbor:"1,keyasint"`
	Addresses map[metadata.NodeID]string `cbor:"2,keyasint,omitempty"`
}

// Paths are those of the file in each of the data directories.
func Paths(dirs []string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, filepath.Join(dir, fileName))
	}
	return paths
}

// Write leaves the files that say the same alone.
func (p Properties) Write(dirs []string) error {
	data := frame.Seal(p)
	for _, dir := range dirs {
		path := filepath.Join(dir, fileName)
		if stored, _ := os.ReadFile(path); bytes.Equal(stored, data) {
			continue
		}
		if err := vfs.ReplaceFile(vfs.OS{}, path, data); err != nil {
			return err
		}
	}
	return nil
}

// Read gives the first sound copy. It fails with fs.ErrNotExist for a broker that has never registered.
func Read(dirs []string) (Properties, error) {
	failure := fs.ErrNotExist
	for _, dir := range dirs {
		e, err := readFrom(dir)
		if err == nil {
			return e, nil
		}
		if errors.Is(failure, fs.ErrNotExist) {
			failure = err
		}
	}
	return Properties{}, failure
}

func readFrom(dir string) (e Properties, err error) {
	path := filepath.Join(dir, fileName)
	data, err := os.ReadFile(path)
	if err != nil {
		return e, err
	}
	switch err := frame.Open(data, &e); {
	case errors.Is(err, frame.ErrCorrupt):
		return e, fmt.Errorf("%s is damaged too", path)
	case err != nil:
		return e, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	return e, nil
}

// CheckLevel fails if the data is beyond this binary. It only reads, and comes before all that
// writes. Files that are missing or damaged leave the check to the metadata store.
func CheckLevel(dirs []string) error {
	for _, dir := range dirs {
		e, err := readFrom(dir)
		if err == nil {
			err = version.CheckLevel(e.Identity.Level)
		} else if !errors.Is(err, frame.ErrNewer) {
			continue
		}
		if err != nil {
			return fmt.Errorf("cannot use %s: %w; start the binary that last ran there, or a newer one", dir, err)
		}
	}
	return nil
}
