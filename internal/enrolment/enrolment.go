// Package enrolment is the file that says whose a broker's partition data is, for the day when the
// metadata store cannot. While the store is sound this is only a copy.
package enrolment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// Enrolment is stored in the first data directory as
//
//	CRC-32 of the rest, uint32 | CBOR
type Enrolment struct {
	Identity  raftfsm.Identity           `cbor:"1,keyasint"`
	Addresses map[metadata.NodeID]string `cbor:"2,keyasint,omitempty"`
}

// Path is where a broker keeps the file.
func Path(node config.Node) string { return filepath.Join(node.LogDirs[0], "enrolment") }

// Write leaves a file that says the same alone.
func (e Enrolment) Write(path string) error {
	data, err := frame.Marshal(crc32.Size, e)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(data, crc32.ChecksumIEEE(data[crc32.Size:]))
	if stored, _ := os.ReadFile(path); bytes.Equal(stored, data) {
		return nil
	}
	return vfs.ReplaceFile(vfs.OS{}, path, data)
}

// Read fails with fs.ErrNotExist for a broker that has never registered.
func Read(path string) (e Enrolment, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return e, err
	}
	if len(data) < crc32.Size || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[crc32.Size:]) {
		return e, fmt.Errorf("%s is damaged too", path)
	}
	if err := frame.Unmarshal(data[crc32.Size:], &e); err != nil {
		return e, fmt.Errorf("%s is %w: %w", path, errNewer, err)
	}
	return e, nil
}

var errNewer = errors.New("from a newer version of Ikada")

// CheckLevel fails if the data is beyond this binary. It only reads, and comes before all that
// writes. A file that is missing or damaged leaves the check to the metadata store.
func CheckLevel(node config.Node) error {
	e, err := Read(Path(node))
	if err == nil {
		err = metadata.CheckLevel(e.Identity.Level)
	} else if !errors.Is(err, errNewer) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot use %s: %w; start the binary that last ran there, or a newer one", node.LogDirs[0], err)
	}
	return nil
}
