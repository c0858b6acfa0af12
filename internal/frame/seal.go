package frame

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/fxamacker/cbor/v2"
)

// The layout of a sealed value is:
//
//	CRC-32C of the rest, uint32 | format, one byte | CBOR
//
// The checksum stays first in every future format, so that an old binary can tell a newer format
// from corruption.
const (
	sealBytes  = crc32.Size + 1
	sealFormat = 1
)

// The errors that Open wraps: the data is corrupt, or it is intact but written by a newer release.
var (
	ErrCorrupt = errors.New("its checksum does not match")
	ErrNewer   = errors.New("a newer release")
)

// Castagnoli is the table for CRC-32C.
var Castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal encodes a value with a checksum and a format byte. It panics if CBOR cannot encode the value's type.
func Seal(value any) []byte {
	data := must(Marshal(sealBytes, value))
	data[crc32.Size] = sealFormat
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[crc32.Size:], Castagnoli))
	return data
}

// Intact reports whether the checksum of sealed data matches.
func Intact(data []byte) bool {
	return len(data) >= sealBytes && binary.BigEndian.Uint32(data) == crc32.Checksum(data[crc32.Size:], Castagnoli)
}

// Open checks and decodes what Seal made.
func Open(data []byte, value any) error {
	if !Intact(data) {
		return ErrCorrupt
	}
	if format := data[crc32.Size]; format != sealFormat {
		return fmt.Errorf("format %d is of %w", format, ErrNewer)
	}
	return OpenPart(data[sealBytes:], value)
}

// OpenPart decodes CBOR that is known to be complete, such as a field that Open left as a
// cbor.RawMessage. It therefore attributes any failure to a newer release.
func OpenPart(part cbor.RawMessage, value any) error {
	if err := Unmarshal(part, value); err != nil {
		return fmt.Errorf("it may be of %w: %w", ErrNewer, err)
	}
	return nil
}

// TrimTrailing returns the sealed value at the start of data. A file that is overwritten in place may
// have the end of a longer, earlier value after it.
func TrimTrailing(data []byte) []byte {
	var body cbor.RawMessage
	if _, err := decoding.UnmarshalFirst(data[min(sealBytes, len(data)):], &body); err != nil {
		return data
	}
	return data[:sealBytes+len(body)]
}
