// Package metaprops reads and writes the identity file in each log directory, which has the role of
// Kafka's meta.properties. The file is named "enrolment".
//
// It says which cluster and broker the partition data belongs to, and where the other brokers are.
// While the metadata store is intact, the file is only a copy of what that says. If the store is lost
// or corrupt, the file lets the broker rejoin its own cluster, and keeps it from founding or joining
// another with this data.
package metaprops

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

const fileName = "enrolment"

// Properties is the contents of the identity file.
type Properties struct {
	Identity raftfsm.Identity `cbor:"1,keyasint"`
	// Addresses has the cluster addresses of the other nodes.
	Addresses map[metadata.NodeID]string `cbor:"2,keyasint,omitempty"`
}

// Paths returns the path of the file in each of the log directories.
func Paths(dirs []string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, filepath.Join(dir, fileName))
	}
	return paths
}

// Write stores p durably in each of the log directories. It skips a file that is up to date.
func (p Properties) Write(files vfs.FS, dirs []string) error {
	data := frame.Seal(p)
	for _, path := range Paths(dirs) {
		if stored, _ := files.ReadAll(path); bytes.Equal(stored, data) {
			continue
		}
		if err := vfs.ReplaceFile(files, path, data); err != nil {
			return err
		}
	}
	return nil
}

// Read returns the first readable copy. It fails with fs.ErrNotExist only if no directory has the
// file, which means that the broker has never registered.
func Read(files vfs.FS, dirs []string) (Properties, error) {
	failure := fs.ErrNotExist
	for _, dir := range dirs {
		p, err := readFrom(files, dir)
		if err == nil {
			return p, nil
		}
		if errors.Is(failure, fs.ErrNotExist) {
			failure = err
		}
	}
	return Properties{}, failure
}

func readFrom(files vfs.FS, dir string) (p Properties, err error) {
	path := filepath.Join(dir, fileName)
	data, err := files.ReadAll(path)
	if err != nil {
		return p, err
	}
	switch err := frame.Open(data, &p); {
	case errors.Is(err, frame.ErrCorrupt):
		return p, fmt.Errorf("%s is corrupt too", path) // This is shown only after the loss of the store.
	case err != nil:
		return p, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	return p, nil
}

// CheckLevel fails if a log directory is at a cluster level that this binary does not support. Call it
// before anything is written. It skips a file that is missing or corrupt, since the metadata store
// makes the same check later.
func CheckLevel(files vfs.FS, dirs []string) error {
	for _, dir := range dirs {
		p, err := readFrom(files, dir)
		if err == nil {
			err = version.CheckLevel(p.Identity.Level)
		} else if !errors.Is(err, frame.ErrNewer) {
			continue
		}
		if err != nil {
			return fmt.Errorf("cannot use %s: %w; start the binary that last ran there, or a newer one", dir, err)
		}
	}
	return nil
}
