package testframing

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/pierrec/lz4/v4"
)

func lz4Frame(data []byte, options ...lz4.Option) []byte {
	var out bytes.Buffer
	w := lz4.NewWriter(&out)
	check(w.Apply(append([]lz4.Option{lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)}, options...)...))
	must(w.Write(data))
	check(w.Close())
	return out.Bytes()
}

// lz4Header returns a frame's header with the given descriptor. The library does not export its hash,
// so this tries each value of the checksum.
func lz4Header(descriptor ...byte) []byte {
	header := slices.Concat(uint32LE(0x184d2204), descriptor, []byte{0})
	for {
		if _, err := lz4.ValidFrameHeader(header); !errors.Is(err, lz4.ErrInvalidHeaderChecksum) {
			return header
		}
		header[len(header)-1]++
	}
}

func lz4Block(compressed ...[]byte) []byte {
	block := slices.Concat(compressed...)
	return append(uint32LE(len(block)), block...)
}

func lz4Uncompressed(data []byte) []byte { return append(uint32LE(len(data)|1<<31), data...) }

func lz4Compressed(data, dictionary []byte) []byte {
	block := make([]byte, lz4.CompressBlockBound(len(data)))
	return lz4Block(block[:must(lz4.CompressBlockWithDict(data, block, dictionary))])
}

// lz4Sequence encodes literals and then, unless match is 0, that many repeats of the last byte.
func lz4Sequence(literals []byte, match int) []byte {
	extension := func(length int) []byte {
		if length < 15 {
			return nil
		}
		return append(bytes.Repeat([]byte{255}, (length-15)/255), byte((length-15)%255))
	}
	sequence := slices.Concat([]byte{byte(min(len(literals), 15) << 4)}, extension(len(literals)), literals)
	if match == 0 {
		return sequence
	}
	sequence[0] |= byte(min(match-4, 15))
	return slices.Concat(sequence, []byte{1, 0}, extension(match-4))
}

// lz4Ending is a block of data, which ends in zeros. Its last match is followed by the given number of literals.
func lz4Ending(data []byte, match, literals int) []byte {
	const head = 40 // The zeros have begun here. A first match takes most of them, or the block would exceed its limit.
	block := slices.Concat(lz4Sequence(data[:head], len(data)-head-1-match-literals), lz4Sequence([]byte{0}, match))
	if literals > 0 {
		block = append(block, lz4Sequence(data[len(data)-literals:], 0)...)
	}
	return lz4Block(block)
}

func lz4Cases() []Case {
	const version, independent, contentSize, contentChecksum, dictionary, blocksOf64KiB = 0x40, 0x20, 0x08, 0x04, 0x01, 0x40
	t, s, l := table{name: "lz4", codec: 3}, small(), large()
	whole, header, block, end := lz4Frame(s.bytes), lz4Header(version|independent, blocksOf64KiB), lz4Compressed(s.bytes, nil), uint32LE(0)
	first, second := halves(s.bytes)
	sized := func(size int) []byte {
		return lz4Header(binary.LittleEndian.AppendUint64([]byte{version | independent | contentSize, blocksOf64KiB}, uint64(size))...)
	}
	var perRecord []byte
	for _, record := range l.records {
		perRecord = append(perRecord, lz4Compressed(record, nil)...)
	}
	zeros, manyZeros := contentOf(make([]byte, 100)), contentOf(make([]byte, 100_000))
	full, remainder := manyZeros.bytes[:64<<10], lz4Uncompressed(manyZeros.bytes[64<<10:])

	t.add(Kept, "one block", s, whole)
	t.add(Kept, "blocks of 64 KiB", l, lz4Frame(l.bytes))
	t.add(Kept, "blocks of 256 KiB", l, lz4Frame(l.bytes, lz4.BlockSizeOption(lz4.Block256Kb)))
	t.add(Kept, "blocks of 1 MiB", l, lz4Frame(l.bytes, lz4.BlockSizeOption(lz4.Block1Mb)))
	t.add(Kept, "blocks of 4 MiB", l, lz4Frame(l.bytes, lz4.BlockSizeOption(lz4.Block4Mb)))
	t.add(Kept, "high compression", l, lz4Frame(l.bytes, lz4.CompressionLevelOption(lz4.Level9)))
	t.add(Kept, "a block for each record", l, header, perRecord, end)
	t.add(Kept, "an uncompressed block", s, header, lz4Uncompressed(first), lz4Compressed(second, nil), end)
	t.add(Kept, "every optional field", s,
		lz4Frame(s.bytes, lz4.ChecksumOption(true), lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(s.bytes)))))
	t.add(Kept, "a block that ends in five literals", zeros, header, lz4Ending(zeros.bytes, 4, 5), end)
	t.add(Kept, "a match 12 bytes before the end of a full block", manyZeros, header, lz4Ending(full, 7, 5), remainder, end)

	t.add(Recompressed, "a wrong content checksum", s, spoiled(lz4Frame(s.bytes, lz4.ChecksumOption(true)), 1))
	t.add(Recompressed, "too small a content size", s, sized(1), block, end)
	t.add(Recompressed, "too large a content size", s, sized(1<<30), block, end)
	t.add(Recompressed, "one byte after the end", s, whole, []byte{0})
	t.add(Recompressed, "garbage after the end", s, whole, garbage)
	t.add(Recompressed, "a skippable frame after the end", s, whole, skippable())
	t.add(Recompressed, "a further frame with records", s, whole, whole)
	t.add(Recompressed, "an empty uncompressed block as the end", s, header, block, lz4Uncompressed(nil))
	t.add(Recompressed, "an empty compressed block as the end", s, header, block, lz4Block([]byte{0}))

	t.add(OnceKept, "linked blocks", s, lz4Header(version, blocksOf64KiB), lz4Compressed(first, nil), lz4Compressed(second, first), end)
	t.add(OnceKept, "one block that may be linked", s, lz4Header(version, blocksOf64KiB), block, end)
	t.add(OnceKept, "two frames", s, lz4Frame(first), lz4Frame(second))
	t.add(OnceKept, "an empty frame first", s, header, end, whole)
	t.add(OnceKept, "a skippable frame first", s, skippable(), whole)
	t.add(OnceKept, "a legacy frame", s, lz4Frame(s.bytes, lz4.LegacyOption(true)))
	t.add(OnceKept, "an empty uncompressed block first", s, header, lz4Uncompressed(nil), block, end)
	t.add(OnceKept, "an empty compressed block first", s, header, lz4Block([]byte{0}), block, end)
	t.add(OnceKept, "a block that ends in a match", zeros, header, lz4Ending(zeros.bytes, 9, 0), end)
	t.add(OnceKept, "a block that ends in four literals", zeros, header, lz4Ending(zeros.bytes, 9, 4), end)
	t.add(OnceKept, "a match 11 bytes before the end of a full block", manyZeros, header, lz4Ending(full, 6, 5), remainder, end)

	t.add(Refused, "no bytes", s)
	t.add(Refused, "no framing", s, block[4:])
	t.add(Refused, "a wrong header checksum", s, spoiled(header, 1), block, end)
	t.add(Refused, "a wrong block checksum", s, spoiled(lz4Frame(s.bytes, lz4.BlockChecksumOption(true)), 5))
	t.add(Refused, "a dictionary", s, lz4Header(version|independent|dictionary, blocksOf64KiB, 1, 0, 0, 0), block, end)
	t.add(Refused, "version 2", s, lz4Header(2*version|independent, blocksOf64KiB), block, end)
	t.add(Refused, "a reserved flag", s, lz4Header(version|independent|2, blocksOf64KiB), block, end)
	t.add(Refused, "a reserved bit in the block size", s, lz4Header(version|independent, blocksOf64KiB|1), block, end)
	t.add(Refused, "blocks of 16 KiB", s, lz4Header(version|independent, 0x30), block, end)
	t.add(Refused, "a block that decompresses to more than its limit", l, header, lz4Compressed(l.bytes[:70_000], nil), lz4Frame(l.bytes[70_000:])[len(header):])
	t.add(Refused, "an uncompressed block above its limit", manyZeros, header, lz4Uncompressed(manyZeros.bytes), end)
	t.add(Refused, "a block that refers to an independent one", s, header, lz4Compressed(first, nil), lz4Compressed(second, first), end)
	t.add(Refused, "no end mark", s, header, block)
	t.add(Refused, "a block that is cut short", s, header, cut(block, 1))
	t.add(Refused, "a missing content checksum", s, lz4Header(version|independent|contentChecksum, blocksOf64KiB), block, end)
	return t.cases
}
