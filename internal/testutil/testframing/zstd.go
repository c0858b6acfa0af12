package testframing

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// zstdStream writes a frame that does not give its size, and ends a block after each part.
func zstdStream(parts [][]byte, options ...zstd.EOption) []byte {
	var out bytes.Buffer
	w := must(zstd.NewWriter(&out, append([]zstd.EOption{zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false)}, options...)...))
	for _, part := range parts {
		must(w.Write(part))
		check(w.Flush())
	}
	check(w.Close())
	return out.Bytes()
}

func zstdFrame(data []byte, options ...zstd.EOption) []byte {
	w := must(zstd.NewWriter(nil, append([]zstd.EOption{zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false)}, options...)...))
	defer func() { check(w.Close()) }()
	return w.EncodeAll(data, nil)
}

func zstdHeader(descriptor byte, fields ...byte) []byte {
	return append([]byte{0x28, 0xb5, 0x2f, 0xfd, descriptor}, fields...)
}

// zstdWindow encodes a window of 2^log bytes and some eighths of that.
func zstdWindow(log, eighths byte) byte { return (log-10)<<3 | eighths }

const rawBlock, repeatBlock, compressedBlock, reservedBlock, lastBlock = 0, 2, 4, 6, 1

func zstdBlock(kind, size int, body []byte) []byte {
	return append(uint32LE(size<<3 | kind)[:3], body...)
}

func zstdRaw(last int, data []byte) []byte { return zstdBlock(rawBlock|last, len(data), data) }

// zstdBlocks returns the blocks of a frame of zstdStream.
func zstdBlocks(parts ...[]byte) []byte {
	return must(new(zstd.Header).DecodeAndStrip(zstdStream(parts, zstd.WithWindowSize(1<<20))))
}

func zstdCases() []Case {
	const sizeIn4Bytes, singleSegment, reserved, dictionaryIn1Byte = 0x80, 0x20, 0x08, 0x01
	t, s, l := table{name: "zstd", codec: 4}, small(), large()
	whole, blocks, largeBlocks := zstdFrame(s.bytes), zstdBlocks(s.bytes), zstdBlocks(l.bytes)
	first, second := halves(s.bytes)
	largeFirst, largeSecond := halves(l.bytes)
	window := func(log, eighths byte) []byte { return zstdHeader(0, zstdWindow(log, eighths)) }
	sized := func(log byte, size int) []byte {
		return binary.LittleEndian.AppendUint32(zstdHeader(sizeIn4Bytes, zstdWindow(log, 0)), uint32(size))
	}
	header, checked := window(20, 0), zstdFrame(s.bytes, zstd.WithEncoderCRC(true))
	zeros, tiny, huge := contentOf(make([]byte, 100)), contentOf([]byte("value")), orders(15_000)
	// This block has only literals, and is two bytes longer than they are.
	literals := slices.Concat([]byte{byte(len(tiny.bytes) << 3)}, tiny.bytes, []byte{0})
	literalsBlock := zstdBlock(compressedBlock|lastBlock, len(literals), literals)

	t.add(Kept, "one frame", s, whole)
	t.add(Kept, "a large frame", l, zstdFrame(l.bytes))
	t.add(Kept, "a large frame without its size", l, header, largeBlocks)
	t.add(Kept, "flushed after each record", l, zstdStream(l.records))
	t.add(Kept, "flushed after each 50,000 bytes", huge, zstdStream(slices.Collect(slices.Chunk(huge.bytes, 50_000))))
	t.add(Kept, "the best compression", l, zstdFrame(l.bytes, zstd.WithEncoderLevel(zstd.SpeedBestCompression)))
	t.add(Kept, "a checksum", s, checked)
	t.add(Kept, "a single segment", s, zstdFrame(s.bytes, zstd.WithSingleSegment(true)))
	t.add(Kept, "two frames", s, zstdFrame(first), zstdFrame(second))
	t.add(Kept, "two large frames without their sizes", l, header, zstdBlocks(largeFirst), header, zstdBlocks(largeSecond))
	t.add(Kept, "empty frames", s, header, zstdRaw(lastBlock, nil), whole, header, zstdRaw(lastBlock, nil))
	t.add(Kept, "skippable frames", s, skippable(), zstdFrame(first), skippable(), zstdFrame(second), skippable())
	t.add(Kept, "raw and empty blocks", s, header, zstdRaw(0, nil), zstdRaw(0, first), zstdRaw(0, nil), zstdRaw(0, second), zstdRaw(lastBlock, nil))
	t.add(Kept, "a block of one repeated byte", zeros, header, zstdRaw(0, cut(zeros.bytes, 90)), zstdBlock(repeatBlock|lastBlock, 90, []byte{0}))
	t.add(Kept, "a block of literals", tiny, header, literalsBlock)
	t.add(Kept, "a window of 1 KiB", l, zstdStream([][]byte{l.bytes}, zstd.WithWindowSize(1<<10)))
	t.add(Kept, "a window of 128 MiB", s, window(27, 0), blocks)
	t.add(Kept, "a dictionary ID of 0", s, zstdHeader(dictionaryIn1Byte, zstdWindow(20, 0), 0), blocks)
	t.add(Kept, "the unused flag", s, zstdHeader(0x10, zstdWindow(20, 0)), blocks)

	t.add(Recompressed, "a window of 256 MiB for a small size", s, sized(28, len(s.bytes)), blocks)
	t.add(Recompressed, "a window of 2 GiB for a small size", s, sized(31, len(s.bytes)), blocks)
	t.add(Recompressed, "a skippable frame that is cut short", s, whole, cut(skippable(), 1))
	t.add(Recompressed, "half a skippable frame's magic after the end", s, whole, skippable()[:2])
	t.add(Recompressed, "half a magic after the end", s, whole, header[:2])
	t.add(Recompressed, "half a header after the end", s, whole, cut(header, 1))
	t.add(Recompressed, "a header after the end", s, whole, header)

	t.add(OnceKept, "a window of 144 MiB", s, window(27, 1), blocks)
	t.add(OnceKept, "a window of 256 MiB for a large size", l, sized(28, len(l.bytes)), largeBlocks)
	t.add(OnceKept, "a window of 256 MiB in the second frame", s, zstdFrame(first), window(28, 0), zstdBlocks(second))
	t.add(OnceKept, "a block that is larger than its single segment", tiny, zstdHeader(singleSegment, byte(len(tiny.bytes))), literalsBlock)

	t.add(Refused, "no bytes", s)
	t.add(Refused, "only a skippable frame", s, skippable())
	t.add(Refused, "a window of 1 GiB", s, window(30, 0), blocks)
	t.add(Refused, "a window of 4 GiB for a small size", s, sized(32, len(s.bytes)), blocks)
	t.add(Refused, "a dictionary", s, zstdHeader(dictionaryIn1Byte, zstdWindow(20, 0), 7), blocks)
	t.add(Refused, "the reserved flag", s, zstdHeader(reserved, zstdWindow(20, 0)), blocks)
	t.add(Refused, "a reserved kind of block", s, header, zstdBlock(reservedBlock, 0, nil), blocks)
	t.add(Refused, "a block that is larger than the window", orders(10), window(10, 0), zstdRaw(lastBlock, orders(10).bytes))
	t.add(Refused, "a block of more than 128 KiB", l, header, zstdRaw(lastBlock, l.bytes))
	t.add(Refused, "a wrong checksum", s, spoiled(checked, 1))
	t.add(Refused, "a missing checksum", s, cut(checked, 4))
	t.add(Refused, "too small a size", s, sized(20, len(s.bytes)-1), blocks)
	t.add(Refused, "too large a size", s, sized(20, len(s.bytes)+1), blocks)
	t.add(Refused, "no last block", s, header, zstdRaw(0, s.bytes))
	t.add(Refused, "a block that is cut short", s, cut(whole, 1))
	t.add(Refused, "one byte after the end", s, whole, []byte{0})
	t.add(Refused, "garbage after the end", s, whole, garbage)
	t.add(Refused, "a further frame with records", s, whole, whole)
	return t.cases
}
