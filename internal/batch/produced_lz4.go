package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// These are the parts of an LZ4 frame.
const (
	lz4Magic = "\x04\x22\x4d\x18"
	// lz4HeaderSize counts the magic, the flags, the largest block size and the header's checksum.
	lz4HeaderSize = 7

	lz4VersionAndReserved, lz4Version = 0xc2, 0x40

	lz4IndependentBlocks  = 0x20
	lz4HasBlockChecksums  = 0x10
	lz4HasContentSize     = 0x08
	lz4HasContentChecksum = 0x04
	lz4HasDictionary      = 0x01

	// lz4Uncompressed is set in the size of a block that is not compressed.
	lz4Uncompressed = 1 << 31
)

// decodeProducedLZ4 reads one frame of independent blocks. Like Java, it accepts any size and checksum of
// the content, and ignores whatever follows the frame.
func decodeProducedLZ4(dst, src []byte) (out []byte, irregular bool, err error) {
	frame, rest, err := readLZ4Header(src)
	if err != nil {
		return nil, false, err
	}
	for filled := 0; filled < len(dst); {
		if len(rest) < 4 {
			return nil, false, io.ErrUnexpectedEOF
		}
		field := binary.LittleEndian.Uint32(rest)
		size := int(field &^ lz4Uncompressed)
		if size == 0 { // For Java, an uncompressed block of no bytes is the end mark too.
			irregular, err = frame.checkEnd(dst[:filled], rest[4:])
			return dst[:filled], irregular || field != 0, err
		}
		var block []byte
		if block, rest, err = frame.cutBlock(rest[4:], size); err != nil {
			return nil, false, err
		}
		if field&lz4Uncompressed != 0 {
			size = copy(dst[filled:], block)
		} else if size, err = decodeLZ4Block(dst[filled:], block, frame.maxBlockSize); err != nil {
			return nil, false, err
		} else if size == 0 { // Java takes a read of no bytes for the end.
			return dst[:filled], true, nil
		}
		filled += size
	}
	return nil, false, errBufferTooSmall
}

// lz4Frame is what the header of a frame says.
type lz4Frame struct {
	flags        byte
	maxBlockSize int
	contentSize  uint64
}

func (f lz4Frame) has(flag byte) bool { return f.flags&flag != 0 }

func readLZ4Header(src []byte) (f lz4Frame, rest []byte, err error) {
	if len(src) < lz4HeaderSize || !bytes.HasPrefix(src, []byte(lz4Magic)) {
		return f, nil, errors.New("the data does not begin with a frame; Kafka's clients read no legacy or skippable frames")
	}
	f.flags = src[4]
	if !f.has(lz4IndependentBlocks) || f.has(lz4HasDictionary) {
		return f, nil, errors.New("the frame has linked blocks or a dictionary, which Kafka's clients cannot read")
	}
	if f.flags&lz4VersionAndReserved != lz4Version || src[5]&^0x30 != 0x40 { // Blocks have 64 KiB to 4 MiB.
		return f, nil, errors.New("the frame has an unknown version, flag or block size")
	}
	f.maxBlockSize = 1 << (8 + 2*(src[5]>>4))
	checksumAt := lz4HeaderSize - 1
	if f.has(lz4HasContentSize) {
		if checksumAt += 8; len(src) <= checksumAt {
			return f, nil, io.ErrUnexpectedEOF
		}
		f.contentSize = binary.LittleEndian.Uint64(src[checksumAt-8:])
	}
	if src[checksumAt] != byte(xxh32(src[len(lz4Magic):checksumAt])>>8) {
		return f, nil, errors.New("the checksum of the frame's header is wrong")
	}
	return f, src[checksumAt+1:], nil
}

// cutBlock returns the block at the start of src, and what follows it and its checksum.
func (f lz4Frame) cutBlock(src []byte, size int) (block, rest []byte, err error) {
	switch {
	case size > f.maxBlockSize:
		return nil, nil, errors.New("a block is larger than its frame allows")
	case size > len(src), f.has(lz4HasBlockChecksums) && size+4 > len(src):
		return nil, nil, io.ErrUnexpectedEOF
	case !f.has(lz4HasBlockChecksums):
		return src[:size], src[size:], nil
	case binary.LittleEndian.Uint32(src[size:]) != xxh32(src[:size]):
		return nil, nil, errors.New("the checksum of a block is wrong")
	}
	return src[:size], src[size+4:], nil
}

// checkEnd compares the content with the header, and with what follows the end mark.
func (f lz4Frame) checkEnd(content, rest []byte) (irregular bool, err error) {
	if f.has(lz4HasContentChecksum) {
		if len(rest) < 4 {
			return false, io.ErrUnexpectedEOF
		}
		irregular, rest = binary.LittleEndian.Uint32(rest) != xxh32(content), rest[4:]
	}
	return irregular || len(rest) > 0 || f.has(lz4HasContentSize) && f.contentSize != uint64(len(content)), nil
}
