package batch

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/pierrec/lz4/v4"
)

// A compressed block must end with lz4LastLiterals literal bytes, and its last match must start
// lz4LastMatchDistance bytes before the end of the decoder's buffer.
const lz4LastLiterals, lz4LastMatchDistance = 5, 12

const lz4MinMatch = 4

var errLZ4Block = errors.New("a block is malformed")

// decodeLZ4Block decompresses a block of at most maxSize bytes into dst, and returns its size. Measuring
// a block takes about as long as decompressing it, so that is done only if the outcome is in doubt.
func decodeLZ4Block(dst, block []byte, maxSize int) (size int, err error) {
	size, err = lz4.UncompressBlock(block, dst[:min(len(dst), maxSize)])
	if err == nil && !mayEndTooSoon(block, dst[:size], maxSize) {
		return size, nil
	}
	switch measured, malformed := measureLZ4Block(block, maxSize); {
	case malformed != nil:
		return 0, malformed
	case measured > len(dst):
		return 0, errBufferTooSmall
	case err != nil:
		return 0, errLZ4Block
	}
	return size, nil
}

// mayEndTooSoon is false only for a block whose end measureLZ4Block accepts. A block cannot be parsed
// backwards, so this tries each ending that is too short, and asks whether it would give the same output.
func mayEndTooSoon(block, out []byte, maxSize int) bool {
	if mayEndInMatch(block, out) {
		return true
	}
	tooFew := max(lz4LastLiterals, len(out)-lz4MinMatch-(maxSize-lz4LastMatchDistance))
	for literals := range min(tooFew, len(block), len(out)) {
		token := len(block) - 1 - literals
		if int(block[token]>>4) == literals && mayEndInMatch(block[:token], out[:len(out)-literals]) {
			return true
		}
	}
	return false
}

// mayEndInMatch reports whether the last bytes of block can be a match that gives the last bytes of out.
func mayEndInMatch(block, out []byte) bool {
	repeats := func(offsetEnd int) bool {
		offset, from := int(binary.LittleEndian.Uint16(block[offsetEnd-2:])), len(out)-lz4MinMatch
		return offset > 0 && offset <= from && bytes.Equal(out[from:], out[from-offset:][:lz4MinMatch])
	}
	// A long match has more bytes after its offset: any number of 255, and then one other.
	for end := len(block); end >= 2; end-- {
		if repeats(end) {
			return true
		}
		if end < len(block) && block[end-1] != 255 {
			break
		}
	}
	return false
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
		lastMatch, size = size, size+lz4MinMatch+match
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
