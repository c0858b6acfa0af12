package batch

import (
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

const (
	// zstdMaxBlockSize is the most that one block holds (RFC 8878), unless the window is smaller.
	zstdMaxBlockSize = 128 << 10
	// zstdMaxWindow is the largest window of the format's reference decoder, and zstdMaxStreamWindow the
	// largest for which it agrees to allocate memory when Java reads a stream.
	zstdMaxWindow, zstdMaxStreamWindow = 4<<30 - 1, 128 << 20
	// zstdOnePassSize is the size of Java's read buffer. A frame that says that it fits there is
	// decompressed without a window.
	zstdOnePassSize = 16 << 10
)

// decodeProducedZstd reads any number of frames, skippable ones included.
func (d *decoder) decodeProducedZstd(dst, src []byte) (out []byte, irregular bool, err error) {
	for rest := src; len(rest) > 0; {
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

// skipZstdFrame returns what follows the frame that has the given header and body.
func skipZstdFrame(header *zstd.Header, body []byte) (rest []byte, err error) {
	const blockHeaderSize, repeatedByte, checksumSize = 3, 1, 4
	maxBlockSize := min(header.WindowSize, zstdMaxBlockSize)
	if header.SingleSegment {
		maxBlockSize = min(header.FrameContentSize, zstdMaxBlockSize)
	}
	end := uint64(header.SkippableSize)
	for last := header.Skippable; !last; {
		if end+blockHeaderSize > uint64(len(body)) {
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
		last, end = fields&1 != 0, end+blockHeaderSize+size
	}
	if header.HasCheckSum {
		end += checksumSize
	}
	if end > uint64(len(body)) {
		return nil, io.ErrUnexpectedEOF
	}
	return body[end:], nil
}
