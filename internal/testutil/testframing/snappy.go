package testframing

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

func xerialHeader(version, compatible byte) []byte {
	return append([]byte("\x82SNAPPY\x00"), 0, 0, 0, version, 0, 0, 0, compatible)
}

func xerialChunk(block []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(block))), block...)
}

func xerialChunks(parts ...[]byte) (chunks []byte) {
	for _, part := range parts {
		chunks = append(chunks, xerialChunk(snappy.Encode(nil, part))...)
	}
	return chunks
}

func snappyCases() []Case {
	t, s, l := table{name: "snappy", codec: 2}, small(), large()
	raw, header, chunk := snappy.Encode(nil, s.bytes), xerialHeader(1, 1), xerialChunks(s.bytes)
	first, second := halves(s.bytes)
	// S2 writes a long run with its own code for "the same offset again".
	run := contentOf(bytes.Repeat([]byte("ab"), 500))
	var stream bytes.Buffer
	w := snappy.NewBufferedWriter(&stream)
	must(w.Write(s.bytes))
	check(w.Close())

	t.add(Kept, "a raw block", s, raw)
	t.add(Kept, "a large raw block", l, snappy.Encode(nil, l.bytes))
	t.add(Kept, "a raw block shorter than xerial's header", contentOf([]byte{}), snappy.Encode(nil, contentOf([]byte{}).bytes))
	t.add(Kept, "one chunk", s, header, chunk)
	t.add(Kept, "one large chunk", l, header, xerialChunks(l.bytes))
	t.add(Kept, "chunks of 32 KiB", l, header, xerialChunks(slices.Collect(slices.Chunk(l.bytes, 32<<10))...))
	t.add(Kept, "a chunk for each record", l, header, xerialChunks(l.records...))
	t.add(Kept, "empty blocks", s, header, xerialChunks(nil, first, nil, second, nil))
	t.add(Kept, "version 0", s, xerialHeader(0, 0), chunk)
	t.add(Kept, "a later version", s, xerialHeader(9, 9), chunk)
	t.add(Kept, "a compatible version of 0", s, xerialHeader(1, 0), chunk)

	t.add(Recompressed, "two streams", s, header, xerialChunks(first), header, xerialChunks(second))
	t.add(Recompressed, "a header after the end", s, header, chunk, header)
	t.add(Recompressed, "three bytes after the end", s, header, chunk, garbage[:3])

	s2Block := s2.Encode(nil, run.bytes) //nolint:staticcheck // S2 is deprecated, but a producer may still send it.
	t.add(OnceKept, "a raw block of S2", run, s2Block)
	t.add(OnceKept, "a chunk of S2", run, header, xerialChunk(s2Block))

	t.add(Refused, "no bytes", s)
	t.add(Refused, "a block's size in six bytes", s, raw[:1], []byte{raw[1] | 0x80, 0x80, 0x80, 0x80, 0}, raw[2:])
	t.add(Refused, "only a header", s, header)
	t.add(Refused, "Snappy's own framing", s, stream.Bytes())
	t.add(Refused, "a byte after a raw block", s, raw, []byte{0})
	t.add(Refused, "two raw blocks", s, snappy.Encode(nil, first), snappy.Encode(nil, second))
	t.add(Refused, "a raw block that is cut short", s, cut(raw, 1))
	t.add(Refused, "a chunk that is cut short", s, header, cut(chunk, 1))
	t.add(Refused, "a chunk of no bytes", s, header, xerialChunk(nil), chunk)
	t.add(Refused, "garbage after the end", s, header, chunk, garbage[len(garbage)-6:])
	t.add(Refused, "half a header after the end", s, header, chunk, header[:8])
	t.add(Refused, "a second stream of version 0", s, header, xerialChunks(first), xerialHeader(0, 0), xerialChunks(second))
	return t.cases
}
