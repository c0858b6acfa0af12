// Package frame is the encoding of what brokers store and send each other: strict CBOR, alone,
// behind a length, or sealed with a checksum.
package frame

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/fxamacker/cbor/v2"
)

// MaxBytes bounds a frame. The largest message names every partition of a full cluster.
const MaxBytes = 128 << 20

const lengthBytes = 4

var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic}.UserBufferEncMode())
	decoding = must(cbor.DecOptions{
		// A field from a newer release must not be dropped in silence.
		ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
		DupMapKey:         cbor.DupMapKeyEnforcedAPF,
		IndefLength:       cbor.IndefLengthForbidden,
		TagsMd:            cbor.TagsForbidden,
		// Strings come from Kafka clients, which may send any bytes.
		UTF8:             cbor.UTF8DecodeInvalid,
		MaxArrayElements: math.MaxInt32,
		MaxMapPairs:      math.MaxInt32,
	}.DecMode())
)

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}

// Marshal encodes value behind room zero bytes, which the caller fills with a header.
func Marshal(room int, value any) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, room, room+128))
	err := encoding.MarshalToBuffer(value, buffer)
	return buffer.Bytes(), err
}

// Unmarshal decodes data, and fails on any field that value has no place for.
func Unmarshal(data []byte, value any) error { return decoding.Unmarshal(data, value) }

// Write sends value as one frame, in one write.
func Write(w io.Writer, value any) error {
	data, err := Marshal(lengthBytes, value)
	if err != nil {
		return err
	}
	size := len(data) - lengthBytes
	if size > MaxBytes {
		return tooLarge(int64(size), MaxBytes)
	}
	binary.BigEndian.PutUint32(data, uint32(size))
	_, err = w.Write(data)
	return err
}

// Read receives one frame of at most limit bytes, and reads nothing beyond it.
func Read(r io.Reader, limit int, value any) error {
	var length [lengthBytes]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(length[:]))
	if size > int64(limit) {
		return tooLarge(size, limit)
	}
	// Memory follows the bytes that arrive, not the length that is claimed.
	data := bytes.NewBuffer(make([]byte, 0, min(size, 64<<10)+bytes.MinRead))
	if _, err := io.CopyN(data, r, size); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	return OpenPart(data.Bytes(), value)
}

func tooLarge(size int64, limit int) error {
	return fmt.Errorf("a message of %d bytes exceeds the limit of %d", size, limit)
}
