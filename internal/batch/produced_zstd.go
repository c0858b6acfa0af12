package batch

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const (
	// A skippable frame begins with a byte from 0x50 to 0x5f, and then zstdSkippableMagicEnd.
	zstdMagic, zstdSkippableMagicEnd = "\x28\xb5\x2f\xfd", "\x2a\x4d\x18"
	zstdBlockHeaderSize              = 3
	// zstdMaxBlockSize is the most that one block holds (RFC 8878), unless the window is smaller.
	zstdMaxBlockSize = 128 << 10
	// zstdMaxWindow is the largest window of the format's reference decoder, and zstdMaxStreamWindow the
	// largest for which it agrees to allocate memory when Java reads a stream.
	zstdMaxWindow, zstdMaxStreamWindow = 4<<30 - 1, 128 << 20
	// zstdOnePassSize is the size of Java's read buffer. A frame that says that it fits there is
	// decompressed without a window.
	zstdOnePassSize = 16 << 10
)

// decodeProducedZstd reads any number of frames, skippable ones included. Like Java, it ignores a further
// frame that is cut short before it has any content.
func (d *decoder) decodeProducedZstd(dst, src []byte) (out []byte, irregular bool, err error) {
	for rest := src; len(rest) > 0; {
		if len(rest) < len(src) && isCutShortZstdFrame(rest) {
			src, irregular = src[:len(src)-len(rest)], true
			break
		}
		var header zstd.Header
		if rest, err = header.DecodeAndStrip(rest); err != nil {
			return nil, false, err
		}
		if header.WindowSize > zstdMaxStreamWindow {
			if !header.HasFCS || header.FrameContentSize > zstdOnePassSize {
				return nil, false, fmt.Errorf("a frame's window is %d MiB, and Kafka's clients read at most %d MiB", header.WindowSize>>20, zstdMaxStreamWindow>>20)
			}
			irregular = true
		}
		if rest, err = skipZstdFrame(&header, rest); err != nil {
			return nil, false, err
		}
	}
	out, err = d.decodeZstd(dst, src)
	return out, irregular, err
}

// isCutShortZstdFrame reports whether data is only the start of a skippable frame, or of another frame up to
// the header of its first block.
func isCutShortZstdFrame(data []byte) bool {
	var header zstd.Header
	if len(data) < len(zstdMagic) {
		return strings.HasPrefix(zstdMagic, string(data)) || data[0]&0xf0 == 0x50 && strings.HasPrefix(zstdSkippableMagicEnd, string(data[1:]))
	}
	body, err := header.DecodeAndStrip(data)
	switch {
	case err != nil:
		return errors.Is(err, io.ErrUnexpectedEOF)
	case header.Skippable:
		return uint64(len(body)) < uint64(header.SkippableSize)
	}
	return len(body) < zstdBlockHeaderSize && header.WindowSize <= zstdMaxStreamWindow && header.DictionaryID == 0
}

// skipZstdFrame returns what follows the frame that has the given header and body.
func skipZstdFrame(header *zstd.Header, body []byte) (rest []byte, err error) {
	const repeatedByte, checksumSize = 1, 4
	maxBlockSize := min(header.WindowSize, zstdMaxBlockSize)
	if header.SingleSegment {
		maxBlockSize = min(header.FrameContentSize, zstdMaxBlockSize)
	}
	end := uint64(header.SkippableSize)
	for last := header.Skippable; !last; {
		if end+zstdBlockHeaderSize > uint64(len(body)) {
			return nil, io.ErrUnexpectedEOF
		}
		fields := uint64(body[end]) | uint64(body[end+1])<<8 | uint64(body[end+2])<<16
		kind, size := fields>>1&3, fields>>3
		// The library would allow a block of 1 KiB in any frame.
		if size > maxBlockSize {
			return nil, errors.New("a block is larger than its frame allows")
		}
		if kind == repeatedByte {
			size = 1
		}
		last, end = fields&1 != 0, end+zstdBlockHeaderSize+size
	}
	if header.HasCheckSum {
		end += checksumSize
	}
	if end > uint64(len(body)) {
		return nil, io.ErrUnexpectedEOF
	}
	return body[end:], nil
}
