package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// ErrBadRecords means that the bytes after a batch's header are not the records it announces.
var ErrBadRecords = errors.New("the batch's records are malformed")

// Record is one record of a batch. A nil Key or Value is null, which differs from empty.
type Record struct {
	Offset, Timestamp int64
	Key, Value        []byte
	headers           []byte // as encoded, with their count; nil for none
}

// Headers yields the name and value of each of the record's headers, in order.
func (r Record) Headers(yield func(name, value []byte) bool) {
	for count, at := varint(r.headers, 0, longBits); count > 0; count-- {
		var name, value []byte
		name, at = field(r.headers, at, longBits)
		if value, at = field(r.headers, at, longBits); !yield(name, value) {
			return
		}
	}
}

// Walk calls visit for each record until it returns false. The record's bytes are valid only during
// the call. It decompresses without a limit on memory, so a broker uses it only for batches that
// brokers wrote, and MemoryLimit.Walk for those of clients.
func (b Batch) Walk(visit func(Record) bool) error { return (*MemoryLimit)(nil).Walk(b, visit) }

// Walk is Batch.Walk within the limit. It may wait for memory, so visit must not walk another batch.
func (l *MemoryLimit) Walk(b Batch, visit func(Record) bool) error {
	records, err := b.records(stored, l, nil, nil)
	if err != nil {
		return err
	}
	defer records.release()
	var record Record
	for records.next(&record) {
		if !visit(record) {
			return nil
		}
	}
	return records.finish()
}

// origin says by which rules a batch is read.
type origin int8

const (
	// stored batches have been accepted by this release or an earlier one, which may have been more lenient.
	stored origin = iota
	// produced batches are read as Kafka reads them, and always with their records' own timestamps.
	produced
)

// recordIterator steps through the decompressed records of one batch.
type recordIterator struct {
	origin        origin
	irregular     bool // see decodeProduced
	splitBlock    bool // see errSplitBlock
	refused       bool // by the Meter
	intBits       uint // the width of each varint but the timestamp
	data          []byte
	at            int
	read, count   int32
	baseOffset    int64
	baseTimestamp int64
	appendTime    bool // every record has baseTimestamp
	memory        lease
	size          int // of the record that was read last, without its length
}

// records decompresses the batch if need be. The caller must release the iterator.
func (b Batch) records(from origin, limit *MemoryLimit, cancel <-chan struct{}, meter Meter) (c recordIterator, err error) {
	c = recordIterator{
		origin: from, intBits: longBits, data: b[HeaderSize:], count: b.Count(), baseOffset: b.BaseOffset(), baseTimestamp: b.int64(baseTimestampAt),
	}
	if from == produced {
		c.intBits = intBits
	} else if b.LogAppendTime() {
		c.appendTime, c.baseTimestamp = true, b.MaxTimestamp()
	}
	if b.Codec() != None {
		err = c.decompress(b.Codec(), limit, cancel, meter)
	}
	return c, err
}

func (c *recordIterator) release() { c.memory.release() }

// next decodes a record into r. It is false at the end and at a malformed record; finish tells which.
func (c *recordIterator) next(r *Record) bool {
	if c.read >= c.count {
		return false
	}
	size, at := varint(c.data, c.at, c.intBits)
	if size <= 0 || size > int64(len(c.data)-at) {
		return false
	}
	data := c.data[:at+int(size)]
	timestampDelta, at := varint(data, at+1, longBits) // skips the unused attributes byte
	offsetDelta, at := varint(data, at, c.intBits)
	r.Key, at = field(data, at, c.intBits)
	r.Value, at = field(data, at, c.intBits)
	if skipHeaders(data, at, c.intBits) != len(data) {
		return false
	}
	r.headers = data[at:]
	r.Offset, r.Timestamp = c.baseOffset+offsetDelta, c.baseTimestamp
	if !c.appendTime {
		r.Timestamp += timestampDelta
	}
	c.at, c.size = len(data), int(size)
	c.read++
	return true
}

// finish fails unless the iterator has read as many records as the header counts, and all of the data.
func (c *recordIterator) finish() error {
	if c.read != c.count {
		return fmt.Errorf("%w: record %d of %d cannot be read", ErrBadRecords, c.read+1, c.count)
	}
	if c.at != len(c.data) {
		return fmt.Errorf("%w: %d bytes follow the last record", ErrBadRecords, len(c.data)-c.at)
	}
	return nil
}

// invalid is the position after a failed read. Every read from it fails too, so a record needs
// only one check, at its end.
const invalid = math.MaxInt32

// These are the widths of Kafka's varint and varlong. Java fails on one that has more bytes than its
// width needs, even if they only add zeros.
const intBits, longBits = 32, 64

// varint reads a zigzag-encoded number at a position, and returns the position after it.
func varint(data []byte, at int, width uint) (value int64, next int) {
	var bits uint64
	for shift := uint(0); at < len(data) && shift < width; shift += 7 {
		b := data[at]
		at++
		bits |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return int64(bits>>1) ^ -int64(bits&1), at
		}
	}
	return 0, invalid
}

// field reads bytes that are preceded by their length. The length -1 gives nil.
func field(data []byte, at int, width uint) (value []byte, next int) {
	size, at := varint(data, at, width)
	if size == -1 {
		return nil, at
	}
	if size < 0 || size > int64(len(data)-at) {
		return nil, invalid
	}
	end := at + int(size)
	return data[at:end:end], end
}

func skipHeaders(data []byte, at int, width uint) (next int) {
	count, at := varint(data, at, width)
	if count < 0 {
		return invalid
	}
	for ; count > 0; count-- {
		var key []byte
		if key, at = field(data, at, width); key == nil {
			return invalid
		}
		_, at = field(data, at, width)
	}
	return at
}

// appendRecord encodes r, with its offset and timestamp relative to those of its batch.
func appendRecord(dst []byte, r Record, baseOffset, baseTimestamp int64) []byte {
	if r.headers == nil {
		r.headers = []byte{0}
	}
	var scratch [1 + 4*binary.MaxVarintLen64]byte
	head := binary.AppendVarint(scratch[:1], r.Timestamp-baseTimestamp)
	head = binary.AppendVarint(head, r.Offset-baseOffset)
	head = appendFieldSize(head, r.Key)
	valueSize := appendFieldSize(head[len(head):], r.Value)

	dst = binary.AppendVarint(dst, int64(len(head)+len(r.Key)+len(valueSize)+len(r.Value)+len(r.headers)))
	for _, part := range [...][]byte{head, r.Key, valueSize, r.Value, r.headers} {
		dst = append(dst, part...)
	}
	return dst
}

func appendFieldSize(dst, value []byte) []byte {
	if value == nil {
		return binary.AppendVarint(dst, -1)
	}
	return binary.AppendVarint(dst, int64(len(value)))
}
