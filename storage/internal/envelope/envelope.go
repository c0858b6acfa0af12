// Package envelope is the form of every file that has no Kafka format: a CRC-32C of the rest, a
// 16-bit version, and a CBOR value.
package envelope

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/fxamacker/cbor/v2"
)

const (
	version    = 1
	versionAt  = 4
	headerSize = 6
)

// ErrDamaged means that the checksum does not match.
var ErrDamaged = errors.New("the checksum does not match")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// The options are constants, so DecMode cannot fail.
var decoding, _ = cbor.DecOptions{MaxArrayElements: math.MaxInt32, ExtraReturnErrors: cbor.ExtraDecErrorUnknownField}.DecMode()

// Seal encodes a value, which must be plain data.
func Seal(value any) []byte {
	body, err := cbor.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encoding %T: %v", value, err))
	}
	data := append(make([]byte, headerSize, headerSize+len(body)), body...)
	binary.BigEndian.PutUint16(data[versionAt:], version)
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[versionAt:], castagnoli))
	return data
}

// First leaves out what follows the envelope, in a file that is overwritten in place.
func First(data []byte) []byte {
	var body cbor.RawMessage
	if _, err := decoding.UnmarshalFirst(data[min(headerSize, len(data)):], &body); err != nil {
		return data
	}
	return data[:headerSize+len(body)]
}

// Open decodes what Seal made. Any error but ErrDamaged means that a newer program wrote it.
func Open(data []byte, value any) error {
	if len(data) < headerSize || binary.BigEndian.Uint32(data) != crc32.Checksum(data[versionAt:], castagnoli) {
		return ErrDamaged
	}
	if found := binary.BigEndian.Uint16(data[versionAt:]); found != version {
		return fmt.Errorf("it has format version %d, and this build of Ikada reads only version %d", found, version)
	}
	return decoding.Unmarshal(data[headerSize:], value)
}
