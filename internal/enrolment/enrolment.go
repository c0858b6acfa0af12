// Package enrolment is the file that says whose a broker's partition data is, for the day when the
// metadata store cannot. While the store is sound this is only a copy.
package enrolment

import (
	"bytes"
	"encoding/binary"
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
	err = frame.Unmarshal(data[crc32.Size:], &e)
	return e, err
}
