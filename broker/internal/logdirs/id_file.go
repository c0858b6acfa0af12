package logdirs

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
)

const idFileName = "directory.id"

// idFile is the contents of directory.id.
type idFile struct {
	ID string `cbor:"1,keyasint"`
	// Owner is a random ID that the directories of one broker share.
	Owner string `cbor:"2,keyasint"`
	// Version rises with each write. The file with the highest has the current list of Members.
	Version uint64   `cbor:"3,keyasint"`
	Members []member `cbor:"4,keyasint,omitempty"`
}

// member is one of the broker's directories, as it was last seen.
type member struct {
	ID   string `cbor:"1,keyasint"`
	Path string `cbor:"2,keyasint"`
	// These are the fields of the directory's vfs.Mount.
	MountPoint string `cbor:"3,keyasint,omitempty"`
	MountRoot  string `cbor:"4,keyasint,omitempty"`
	FileSystem string `cbor:"5,keyasint,omitempty"`

	HoldsLogs     bool `cbor:"6,keyasint,omitempty"`
	HoldsMetadata bool `cbor:"7,keyasint,omitempty"`
	// Version is one that the directory's own file is known to have reached. With a lower one, the
	// directory has been restored from an older copy.
	Version uint64 `cbor:"8,keyasint,omitempty"`
	// Offline means that the broker has run without the directory since it last used it. Failed means that
	// the directory has had an I/O error in that time.
	Offline bool `cbor:"9,keyasint,omitempty"`
	Failed  bool `cbor:"10,keyasint,omitempty"`
	// OlderCopy means that the directory was found to be one, and that the controller has not been told yet.
	OlderCopy bool `cbor:"11,keyasint,omitempty"`
	// MayBeSuperseded is the same for dir.mayBeSuperseded.
	MayBeSuperseded bool `cbor:"12,keyasint,omitempty"`
}

func (m *member) setMount(mount vfs.Mount) {
	m.MountPoint, m.MountRoot, m.FileSystem = mount.Point, mount.Root, mount.FileSystem
}

// isMountedAs reports whether a file system, not necessarily the member's own, is mounted where that was.
func (m *member) isMountedAs(mount vfs.Mount) bool {
	return mount.Point != "" && mount.Point == m.MountPoint && mount.Root == m.MountRoot
}

// readIDFile returns nil for a file that is missing or corrupt.
func readIDFile(files vfs.FS, dir string) (*idFile, error) {
	path := filepath.Join(dir, idFileName)
	data, err := files.ReadAll(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	file := new(idFile)
	if err := frame.Open(data, file); errors.Is(err, frame.ErrCorrupt) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w; start the binary that last ran there, or a newer one", path, err)
	}
	return file, nil
}

func (f idFile) write(files vfs.FS, dir string) error {
	return vfs.ReplaceFile(files, filepath.Join(dir, idFileName), frame.Seal(f))
}
