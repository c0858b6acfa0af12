package raftfsm

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
)

// An entry is stored as
//
//	CRC-32C of the rest, uint32 | format, one byte | CBOR
//
// The checksum is needed because the Raft store has none.
const (
	checksumBytes = 4
	headerBytes   = checksumBytes + 1
	entryFormat   = 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// entry is one proposal. Raft may append it in a later term than the one in which it was
// decided, so it names what it was based on.
type entry struct {
	Term    uint64            `cbor:"1,keyasint"`
	Base    uint64            `cbor:"2,keyasint"`
	Records []metadata.Record `cbor:"3,keyasint"`
}

// seal encodes a value with the header of an entry.
func seal(value any) ([]byte, error) {
	data, err := frame.Marshal(headerBytes, value)
	if err != nil {
		return nil, err
	}
	data[checksumBytes] = entryFormat
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[checksumBytes:], castagnoli))
	return data, nil
}

func unseal(data []byte, value any) error {
	if !intact(data) {
		return errChecksum
	}
	if format := data[checksumBytes]; format != entryFormat {
		return fmt.Errorf("format %d is of %w", format, errNewer)
	}
	if err := frame.Unmarshal(data[headerBytes:], value); err != nil {
		return fmt.Errorf("it may be of %w: %w", errNewer, err)
	}
	return nil
}

func intact(data []byte) bool {
	return len(data) >= headerBytes && binary.BigEndian.Uint32(data) == crc32.Checksum(data[checksumBytes:], castagnoli)
}

func verify(log *raft.Log) error {
	if log.Type == raft.LogCommand && !intact(log.Data) {
		return unreadable(log.Index, errChecksum)
	}
	return nil
}

func unreadable(index uint64, cause error) error {
	return fmt.Errorf("cannot read entry %d of the metadata log: %w", index, cause)
}

// checkRecords keeps what this binary cannot follow out of the Image.
func checkRecords(records []metadata.Record) error {
	for _, record := range records {
		if record == (metadata.Record{}) {
			return errEmptyRecord
		}
		// An Image that was never founded has a zero Cluster.
		if cluster := record.Cluster; cluster != nil && *cluster != (metadata.Cluster{}) {
			if err := metadata.CheckLevel(cluster.Level); err != nil {
				return err
			}
		}
	}
	return nil
}
