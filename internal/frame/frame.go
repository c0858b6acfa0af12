// Package frame encodes what brokers send each other, and what they store outside Kafka's own file
// formats. The encoding is CBOR, in three forms:
//
//   - bare ([Marshal], [Unmarshal]);
//   - as a frame, with a length prefix, for connections ([Write], [Read]);
//   - sealed, with a checksum and a format byte, for storage ([Seal], [Open]).
//
// Decoding is strict. An unknown field is an error, so that an older binary never silently drops
// what a newer one wrote.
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

// MaxBytes is the size limit of a frame. It allows for a message that names every partition of the
// largest supported cluster.
const MaxBytes = 128 << 20

const lengthBytes = 4

var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic}.UserBufferEncMode())
	decoding = must(cbor.DecOptions{
		// A field from a newer release must not be dropped silently.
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

// Marshal encodes value after room zero bytes, which the caller can fill with a header.
func Marshal(room int, value any) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, room, room+128))
	err := encoding.MarshalToBuffer(value, buffer)
	return buffer.Bytes(), err
}

// Unmarshal decodes data into value, and fails on any field that value does not have.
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
	// The buffer grows as bytes arrive, so a false length cannot cause a large allocation.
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
