package frame

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/fxamacker/cbor/v2"
)

// Whatever is stored in no format of Kafka's is sealed:
//
//	CRC-32C of the rest, uint32 | format, one byte | CBOR
//
// The checksum stays first in every format, so that an old binary can tell new from damaged.
const (
	sealBytes  = crc32.Size + 1
	sealFormat = 1
)

// The ways in which Open fails.
var (
	ErrCorrupt = errors.New("its checksum does not match")
	ErrNewer   = errors.New("a newer release")
)

// Castagnoli is the table of every checksum.
var Castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal encodes a value, which must be plain data.
func Seal(value any) []byte {
	data := must(Marshal(sealBytes, value))
	data[crc32.Size] = sealFormat
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[crc32.Size:], Castagnoli))
	return data
}

// Intact reports whether data is as it was sealed.
func Intact(data []byte) bool {
	return len(data) >= sealBytes && binary.BigEndian.Uint32(data) == crc32.Checksum(data[crc32.Size:], Castagnoli)
}

// Open decodes what Seal made.
func Open(data []byte, value any) error {
	if !Intact(data) {
		return ErrCorrupt
	}
	if format := data[crc32.Size]; format != sealFormat {
		return fmt.Errorf("format %d is of %w", format, ErrNewer)
	}
	return OpenPart(data[sealBytes:], value)
}

// OpenPart decodes CBOR that has arrived whole, such as what Open has left raw.
func OpenPart(part cbor.RawMessage, value any) error {
	if err := Unmarshal(part, value); err != nil {
		return fmt.Errorf("it may be of %w: %w", ErrNewer, err)
	}
	return nil
}

// TrimTrailing leaves out what follows a sealed value, in a file that is overwritten in place.
func TrimTrailing(data []byte) []byte {
	var body cbor.RawMessage
	if _, err := decoding.UnmarshalFirst(data[min(sealBytes, len(data)):], &body); err != nil {
		return data
	}
	return data[:sealBytes+len(body)]
}
