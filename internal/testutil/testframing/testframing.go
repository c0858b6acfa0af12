// Package testframing builds record batches in the framings that each codec allows, and in some that it
// does not. The tests of package batch check the outcomes listed here, and the differential tests check
// that Apache Kafka accepts the same cases.
package testframing

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Outcome is what a broker does with a batch.
type Outcome int8

const (
	// Kept batches are stored as they were sent.
	Kept Outcome = iota
	// Recompressed batches are accepted. Kafka keeps them, although only its Java client reads them all.
	Recompressed
	// Refused batches get an error.
	Refused
	// OnceKept batches are refused, but earlier releases of Ikada stored them.
	OnceKept
)

// Case is one batch, and what must become of it.
type Case struct {
	Name    string
	Outcome Outcome
	// Values are those of the batch's records.
	Values [][]byte
	codec  int16
	data   []byte
}

// Accepted reports whether a broker must accept the batch.
func (c Case) Accepted() bool { return c.Outcome == Kept || c.Outcome == Recompressed }

// Batch encodes the case's batch.
func (c Case) Batch() []byte {
	const timestamp, lengthEnd, checksumEnd = 1_600_000_000_000, 12, 21
	header := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: c.codec, LastOffsetDelta: int32(len(c.Values) - 1), NumRecords: int32(len(c.Values)),
		FirstTimestamp: timestamp, MaxTimestamp: timestamp, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, Records: c.data,
	}
	header.Length = int32(len(header.AppendTo(nil)) - lengthEnd)
	header.CRC = int32(crc32.Checksum(header.AppendTo(nil)[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return header.AppendTo(nil)
}

// Size is the length of the compressed records.
func (c Case) Size() int { return len(c.data) }

// Flipped returns the case with one bit of its compressed records changed. Its outcome is then unknown.
func (c Case) Flipped(bit int) Case {
	c.Name, c.data = fmt.Sprintf("%s, with bit %d flipped", c.Name, bit), slices.Clone(c.data)
	c.data[bit/8] ^= 1 << (bit % 8)
	return c
}

// Cases lists the cases of all codecs.
var Cases = sync.OnceValue(func() []Case {
	return slices.Concat(plainCases(), gzipCases(), snappyCases(), lz4Cases(), zstdCases())
})

// content is the records of a batch.
type content struct {
	values, records [][]byte
	// bytes are the records, one after the other.
	bytes []byte
}

func contentOf(values ...[]byte) (c content) {
	for i, value := range values {
		body := (&kmsg.Record{OffsetDelta: int32(i), Key: fmt.Append(nil, "key-", i), Value: value}).AppendTo(nil)[1:]
		c.records = append(c.records, append(binary.AppendVarint(nil, int64(len(body))), body...))
	}
	c.values, c.bytes = values, slices.Concat(c.records...)
	return c
}

// orders returns records of about 160 bytes that resemble each other.
func orders(count int) content {
	values := make([][]byte, count)
	for i := range values {
		values[i] = fmt.Appendf(nil, `{"order":%06d,"customer":"%016x","status":"shipped","note":"%075d"}`, i, uint64(i)*0x9e3779b97f4a7c15, i)
	}
	return contentOf(values...)
}

// large is more than the first buffer that a broker tries, and than a block of any codec.
var small, large = sync.OnceValue(func() content { return orders(3) }), sync.OnceValue(func() content { return orders(2000) })

// table collects the cases of one codec.
type table struct {
	name  string
	codec int16
	cases []Case
}

func (t *table) add(outcome Outcome, name string, c content, parts ...[]byte) {
	t.cases = append(t.cases, Case{Name: t.name + ": " + name, Outcome: outcome, Values: c.values, codec: t.codec, data: slices.Concat(parts...)})
}

// plainCases are about the records themselves, which all codecs share.
func plainCases() []Case {
	t, c := table{name: "none"}, contentOf([]byte("value"))
	size, body := c.bytes[0], c.bytes[1:]
	t.add(Kept, "a record's size in five bytes", c, []byte{size | 0x80, 0x80, 0x80, 0x80, 0}, body)
	t.add(OnceKept, "a record's size in six bytes", c, []byte{size | 0x80, 0x80, 0x80, 0x80, 0x80, 0}, body)
	padded := []byte{0x80, 0x80, 0x80, 0x80, 0x80}
	t.add(Kept, "a timestamp in six bytes", c, []byte{size + 2*5}, body[:1], padded, body[1:])
	t.add(OnceKept, "an offset in six bytes", c, []byte{size + 2*5}, body[:2], padded, body[2:])
	t.add(OnceKept, "a count of headers in six bytes", c, []byte{size + 2*5}, body[:len(body)-1], padded, []byte{0})
	return t.cases
}

var garbage = []byte("this is not compressed data at all")

// halves splits data in the middle of a record.
func halves(data []byte) (first, second []byte) { return data[:len(data)/2], data[len(data)/2:] }

// spoiled returns data with one byte changed, which is counted from the end.
func spoiled(data []byte, fromEnd int) []byte {
	data = slices.Clone(data)
	data[len(data)-fromEnd]++
	return data
}

func cut(data []byte, bytes int) []byte { return data[:len(data)-bytes] }

func uint32LE(value int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(value)) }

// skippable is a frame that the decoders of LZ4 and zstd pass over.
func skippable() []byte { return slices.Concat(uint32LE(0x184d2a50), uint32LE(len(garbage)), garbage) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
