package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/pierrec/lz4/v4"
)

// These are the parts of an LZ4 frame.
const (
	lz4Magic = "\x04\x22\x4d\x18"
	// lz4HeaderSize counts the magic, the flags, the largest block size and the header's checksum.
	lz4HeaderSize = 7

	lz4IndependentBlocks  = 0x20
	lz4HasBlockChecksums  = 0x10
	lz4HasContentSize     = 0x08
	lz4HasContentChecksum = 0x04
	lz4HasDictionary      = 0x01

	// lz4Uncompressed is set in the size of a block that is not compressed.
	lz4Uncompressed = 1 << 31
)

// A compressed block must end with lz4LastLiterals literal bytes, and its last match must start
// lz4LastMatchDistance bytes before the end of the decoder's buffer.
const lz4LastLiterals, lz4LastMatchDistance = 5, 12

var errLZ4Block = errors.New("a block is malformed")

// decodeProducedLZ4 reads one frame of independent blocks. Like Java, it checks neither the size nor the
// checksum of the content, and ignores whatever follows the frame.
func (d *decoder) decodeProducedLZ4(dst, src []byte) (out []byte, irregular bool, err error) {
	blocksEnd, irregular, err := checkLZ4Frame(src, len(dst))
	if err != nil {
		return nil, false, err
	}
	if irregular {
		src = src[:blocksEnd]
	}
	out, err = d.decode(LZ4, dst, src)
	if errors.Is(err, lz4.ErrInvalidFrameChecksum) || errors.Is(err, lz4.ErrInvalidContentSize) || irregular && errors.Is(err, io.ErrUnexpectedEOF) {
		return out, true, nil
	}
	return out, irregular, err
}

// checkLZ4Frame checks what Java requires of a frame and the library does not, and returns the position
// at which Java stops reading blocks. It gives up once they hold room bytes.
func checkLZ4Frame(src []byte, room int) (blocksEnd int, irregular bool, err error) {
	if len(src) < lz4HeaderSize || !bytes.HasPrefix(src, []byte(lz4Magic)) {
		return 0, false, errors.New("the data does not begin with a frame; Kafka's clients read no legacy or skippable frames")
	}
	flags, maxBlockSize := src[4], 1<<(8+2*(src[5]>>4&7))
	if flags&lz4IndependentBlocks == 0 || flags&lz4HasDictionary != 0 {
		return 0, false, errors.New("the frame has linked blocks or a dictionary, which Kafka's clients cannot read")
	}
	bytesIf := func(flag byte, size int) int { return min(int(flags&flag), 1) * size }
	for at := lz4HeaderSize + bytesIf(lz4HasContentSize, 8); at+4 <= len(src); {
		field, rest := binary.LittleEndian.Uint32(src[at:]), src[at+4:]
		size, checksum := int(field&^lz4Uncompressed), bytesIf(lz4HasBlockChecksums, 4)
		if size == 0 {
			checksum = bytesIf(lz4HasContentChecksum, 4)
		}
		if size > len(rest)-checksum {
			break
		}
		if size == 0 { // For Java, an uncompressed block of no bytes is the end mark too.
			return at, field != 0 || len(rest) > checksum, nil
		}
		at += 4 + size + checksum
		if field&lz4Uncompressed == 0 {
			if size, err = measureLZ4Block(rest[:size], maxBlockSize); err != nil {
				return 0, false, err
			} else if size == 0 { // Java takes a read of no bytes for the end.
				return at, true, nil
			}
		}
		if room -= size; room <= 0 {
			return 0, false, errBufferTooSmall
		}
	}
	return 0, false, io.ErrUnexpectedEOF
}

// measureLZ4Block returns the size to which a block decompresses, and checks how it ends. The reference
// decoder, which Java calls, refuses a block whose last match lies too close to the end.
func measureLZ4Block(block []byte, maxSize int) (size int, err error) {
	lastMatch := 0 // the position in the output at which the latest match starts
	for at := 0; at < len(block); {
		literals, match := int(block[at]>>4), int(block[at]&15)
		if at++; literals == 15 {
			literals, at = extendLZ4Length(block, at)
		}
		if at, size = at+literals, size+literals; at == len(block) {
			if size > maxSize || lastMatch > 0 && (literals < lz4LastLiterals || lastMatch > maxSize-lz4LastMatchDistance) {
				break
			}
			return size, nil
		}
		if at += 2; match == 15 { // The match's offset has two bytes.
			match, at = extendLZ4Length(block, at)
		}
		lastMatch, size = size, size+4+match
	}
	return 0, errLZ4Block
}

// extendLZ4Length reads the bytes that are added to a length of 15. If they are cut short, next is
// beyond the block.
func extendLZ4Length(block []byte, at int) (length, next int) {
	for length = 15; at < len(block); at++ {
		if length += int(block[at]); block[at] != 255 {
			break
		}
	}
	return length, at + 1
}
