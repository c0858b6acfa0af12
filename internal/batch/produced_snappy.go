package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/s2"
)

// Xerial's framing, which Java's clients write, is a header and then blocks that are each preceded by
// their size. The header is the magic, a version, and the lowest version that can read the stream.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = len(xerialMagic) + 8
	xerialSizeBytes  = 4
)

// decodeProducedSnappy reads one raw block, or xerial's framing. Like Java, it reads on through the
// header of a further stream, and ignores a remainder that is too short to be a block's size.
func decodeProducedSnappy(dst, src []byte) (out []byte, irregular bool, err error) {
	if !hasXerialHeader(src) {
		out, err = decodeSnappyBlock(dst, src)
		return out, false, err
	}
	filled := 0
	for rest := src; len(rest) > 0; {
		switch {
		case len(rest) < xerialSizeBytes:
			return dst[:filled], true, nil
		case hasXerialHeader(rest):
			further := len(rest) < len(src)
			if further && int32(binary.BigEndian.Uint32(rest[len(xerialMagic):])) < 1 { // Java does not check the first.
				return nil, false, errors.New("the version of a further stream in xerial's framing is below 1")
			}
			irregular = irregular || further
			rest = rest[xerialHeaderSize:]
		case int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-xerialSizeBytes):
			return nil, false, io.ErrUnexpectedEOF
		default:
			end := xerialSizeBytes + int(binary.BigEndian.Uint32(rest))
			block, err := decodeSnappyBlock(dst[filled:], rest[xerialSizeBytes:end])
			if err != nil {
				return nil, false, err
			}
			filled, rest = filled+len(block), rest[end:]
		}
	}
	return dst[:filled], irregular, nil
}

func hasXerialHeader(src []byte) bool {
	return len(src) >= xerialHeaderSize && bytes.HasPrefix(src, []byte(xerialMagic))
}

// decodeSnappyBlock refuses the extensions of S2, which decode accepts and no other Snappy library reads.
// The strict decoder in S2's library takes three times as long as this one.
func decodeSnappyBlock(dst, block []byte) ([]byte, error) {
	size, err := s2.DecodedLen(block) // Like Java, it reads at most five bytes.
	if err != nil {
		return nil, err
	}
	if size > len(dst) {
		return nil, errBufferTooSmall
	}
	return snappy.Decode(dst, block)
}
