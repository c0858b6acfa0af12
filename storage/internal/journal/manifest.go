package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
)

// manifestNames are the two copies of the manifest. They are overwritten in place, one after the
// other, which needs no free space and leaves one of them whole after any crash.
var manifestNames = [2]string{"manifest.0", "manifest.1"}

// manifest says which files make up the journal.
type manifest struct {
	// ID is random. A log's checkpoint names the journal that has its later entries.
	ID uint64 `cbor:"1,keyasint"`
	// Serial rises with each version of the manifest.
	Serial uint64 `cbor:"2,keyasint"`
	// Files lists the files in use, oldest first, and then the free ones.
	Files          []manifestFile `cbor:"3,keyasint"`
	LastGeneration uint64         `cbor:"4,keyasint"`
	// RetiredGroups is the number of the last group that is no longer needed.
	RetiredGroups uint64 `cbor:"5,keyasint"`
	// Unclaimed lists the streams whose entries were dropped because no log took them at a start.
	Unclaimed []uint64 `cbor:"6,keyasint,omitempty"`
}

type manifestFile struct {
	Slot int   `cbor:"1,keyasint"`
	Size int64 `cbor:"2,keyasint"`
	// Generation is 0 for a free file.
	Generation uint64 `cbor:"3,keyasint,omitempty"`
}

// checkFiles refuses a list of files that no journal can have written.
func (m *manifest) checkFiles() error {
	listed, newest := map[int]bool{}, uint64(0)
	for _, f := range m.Files {
		if f.Size < 0 || listed[f.Slot] {
			return fmt.Errorf("it lists %s twice, or with a negative size", f.name())
		}
		if f.Generation != 0 && f.Generation <= newest {
			return fmt.Errorf("it lists %s out of order", f.name())
		}
		listed[f.Slot], newest = true, max(newest, f.Generation)
	}
	if m.LastGeneration < newest || m.LastGeneration > math.MaxInt64 {
		return fmt.Errorf("its last generation, %d, would be followed by one that has been used", m.LastGeneration)
	}
	return nil
}

const fileSuffix = ".journal"

func (f manifestFile) name() string { return fmt.Sprint(f.Slot, fileSuffix) }

// manifestStore reads and writes the copies of the manifest.
type manifestStore struct {
	files vfs.FS
	dir   string
	// first is the copy to overwrite first. It is never the only good one.
	first int
}

// read returns the newer of the intact copies, or nil if there is none.
func (s *manifestStore) read() (newest *manifest, err error) {
	for i, name := range manifestNames {
		var m manifest
		path := filepath.Join(s.dir, name)
		data, err := vfs.ReadFile(s.files, path)
		if err == nil {
			err = frame.Open(frame.TrimTrailing(data), &m)
		}
		if err == nil {
			err = m.checkFiles()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, frame.ErrCorrupt):
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", path, err)
		case newest == nil || m.Serial > newest.Serial:
			newest, s.first = &m, 1-i
		}
	}
	return newest, nil
}

// write durably replaces both copies. The caller syncs the directory if they may be new.
func (s *manifestStore) write(m *manifest) error {
	data := frame.Seal(m)
	data = append(data, make([]byte, padded(len(data))-len(data))...)
	for _, i := range [...]int{s.first, 1 - s.first} {
		err := vfs.With(s.files, filepath.Join(s.dir, manifestNames[i]), vfs.Ensure, func(f vfs.File) error {
			return writeAndSync(f, data, 0)
		})
		if err != nil {
			s.first = i
			return err
		}
	}
	return nil
}

func writeAndSync(f vfs.File, data []byte, position int64) error {
	if _, err := f.WriteAt(data, position); err != nil {
		return err
	}
	return f.Sync()
}
