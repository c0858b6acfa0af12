package testframing

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"slices"
)

func deflate(level int, flushed ...[]byte) []byte {
	var out bytes.Buffer
	w := must(flate.NewWriter(&out, level))
	for _, part := range flushed {
		must(w.Write(part))
		check(w.Flush())
	}
	check(w.Close())
	return out.Bytes()
}

func gzipHeader(flags byte, fields ...[]byte) []byte {
	return append([]byte{0x1f, 0x8b, 8, flags, 0, 0, 0, 0, 0, 3}, slices.Concat(fields...)...)
}

func gzipTrailer(data []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(data)), uint32LE(len(data))...)
}

func gzipMember(data []byte) []byte {
	return slices.Concat(gzipHeader(0), deflate(6, data), gzipTrailer(data))
}

func gzipCases() []Case {
	const text, headerChecksum, extra, name, comment = 1, 2, 4, 8, 16
	t, s, l := table{name: "gzip", codec: 1}, small(), large()
	whole := gzipMember(s.bytes)
	body := whole[len(gzipHeader(0)):]
	first, second := halves(s.bytes)
	checked := func(header []byte) []byte {
		return binary.LittleEndian.AppendUint16(header, uint16(crc32.ChecksumIEEE(header)))
	}
	var perRecord [][]byte
	for _, record := range l.records[:200] {
		perRecord = append(perRecord, gzipMember(record))
	}
	var inZlib bytes.Buffer
	w := zlib.NewWriter(&inZlib)
	must(w.Write(s.bytes))
	check(w.Close())

	t.add(Kept, "one member", s, whole)
	t.add(Kept, "a large member", l, gzipMember(l.bytes))
	t.add(Kept, "stored blocks", l, gzipHeader(0), deflate(flate.NoCompression, l.bytes), gzipTrailer(l.bytes))
	t.add(Kept, "only Huffman codes", s, gzipHeader(0), deflate(flate.HuffmanOnly, s.bytes), gzipTrailer(s.bytes))
	t.add(Kept, "flushed after each record", l, gzipHeader(0), deflate(6, l.records...), gzipTrailer(l.bytes))
	t.add(Kept, "empty blocks", s, gzipHeader(0), deflate(6, nil, first, nil, nil, second, nil), gzipTrailer(s.bytes))
	t.add(Kept, "two members", s, gzipMember(first), gzipMember(second))
	t.add(Kept, "a member for each record", orders(200), perRecord...)
	t.add(Kept, "every optional field", s,
		checked(gzipHeader(text|headerChecksum|extra|name|comment, []byte("\x04\x00ab\x00\x00"), []byte("name\x00"), []byte("comment\x00"))), body)
	t.add(Kept, "a name of 511 bytes", s, gzipHeader(name, bytes.Repeat([]byte("n"), 511), []byte{0}), body)

	t.add(Recompressed, "a name of 512 bytes", s, gzipHeader(name, bytes.Repeat([]byte("n"), 512), []byte{0}), body)
	t.add(Recompressed, "a reserved flag", s, gzipHeader(0x80), body)
	t.add(Recompressed, "empty members", s, gzipMember(nil), gzipMember(first), gzipMember(nil), gzipMember(second), gzipMember(nil))
	t.add(Recompressed, "one byte after the end", s, whole, []byte{0})
	t.add(Recompressed, "garbage after the end", s, whole, garbage)
	t.add(Recompressed, "half a header after the end", s, whole, whole[:5])
	t.add(Recompressed, "a header after the end", s, whole, gzipHeader(0))
	t.add(Recompressed, "18 bytes of a member after the end", s, whole, whole[:18])
	t.add(Recompressed, "a member after garbage", s, whole, garbage, whole)

	t.add(Refused, "no bytes", s)
	t.add(Refused, "garbage before the start", s, garbage, whole)
	t.add(Refused, "zlib's framing", s, inZlib.Bytes())
	t.add(Refused, "no framing", s, deflate(6, s.bytes))
	t.add(Refused, "another method", s, []byte{0x1f, 0x8b, 7}, whole[3:])
	t.add(Refused, "a wrong header checksum", s, spoiled(checked(gzipHeader(headerChecksum)), 1), body)
	t.add(Refused, "an extra field that is cut short", s, gzipHeader(extra, []byte{0xff, 0xff}), body)
	t.add(Refused, "a wrong checksum", s, spoiled(whole, 8))
	t.add(Refused, "a wrong size", s, spoiled(whole, 4))
	t.add(Refused, "no trailer", s, cut(whole, 8))
	t.add(Refused, "half a trailer", s, cut(whole, 4))
	t.add(Refused, "19 bytes of a member after the end", s, whole, whole[:19])
	t.add(Refused, "a further member with records", s, whole, whole)
	t.add(Refused, "garbage between members", s, gzipMember(first), garbage, gzipMember(second))
	return t.cases
}
