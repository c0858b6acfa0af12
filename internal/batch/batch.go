// Package batch reads, validates and builds Kafka's record batches (message format v2, KIP-98).
//
// A Batch is the bytes as they are on the wire and on disk, and its methods read or set header fields
// in place. Validate checks what a producer sent, Walk visits the records, Filter drops some for
// compaction, and Build and Marker make the batches that brokers write themselves. A MemoryLimit
// bounds the memory that one broker spends on decompression.
package batch

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
)

// Where each header field starts. The checksum covers everything from the attributes on, so
// the base offset and the leader epoch can be set without computing it again.
const (
	baseOffsetAt      = 0
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	checksumAt        = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	baseTimestampAt   = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	countAt           = 57

	// HeaderSize is the size of a batch with no records.
	HeaderSize = 61
)

const (
	// These are the bits in the low byte of the attributes field.
	codecBits        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	deleteHorizonBit = 0x40
)

const magic = 2

// Reasons why bytes are not a batch.
var (
	ErrTruncated = errors.New("the record batch is cut short")
	ErrMalformed = errors.New("the record batch header is malformed")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is one whole record batch. The header accessors need only its first HeaderSize bytes.
type Batch []byte

// Header checks the header at the start of data and returns it, without the records.
func Header(data []byte) (Batch, error) {
	if len(data) < HeaderSize {
		return nil, ErrTruncated
	}
	b := Batch(data[:HeaderSize])
	if b[magicAt] != magic || b.Size() < HeaderSize || b.int32(lastOffsetDeltaAt) < 0 {
		return nil, ErrMalformed
	}
	return b, nil
}

// Next splits the first batch off data. It does not verify the checksum.
func Next(data []byte) (b Batch, rest []byte, err error) {
	header, err := Header(data)
	if err != nil {
		return nil, data, err
	}
	size := header.Size()
	if size > len(data) {
		return nil, data, ErrTruncated
	}
	return data[:size:size], data[size:], nil
}

// Size is the length of the whole batch according to its header.
func (b Batch) Size() int { return leaderEpochAt + int(b.int32(lengthAt)) }

// BaseOffset is the first offset the batch covers, even if compaction removed that record.
func (b Batch) BaseOffset() int64 { return b.int64(baseOffsetAt) }

// LastOffset is the last offset the batch covers, even if compaction removed that record.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.int32(lastOffsetDeltaAt)) }

// LeaderEpoch is the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32(leaderEpochAt) }

// MaxTimestamp is the largest record timestamp, or -1.
func (b Batch) MaxTimestamp() int64 { return b.int64(maxTimestampAt) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64(producerIDAt) }

// ProducerEpoch is the epoch of an idempotent producer.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[producerEpochAt:])) }

// BaseSequence is the sequence number that goes with BaseOffset.
func (b Batch) BaseSequence() int32 { return b.int32(baseSequenceAt) }

// LastSequence is the sequence number that goes with LastOffset. Sequences wrap to 0.
func (b Batch) LastSequence() int32 {
	return (b.BaseSequence() + b.int32(lastOffsetDeltaAt)) & math.MaxInt32
}

// Count is the number of records.
func (b Batch) Count() int32 { return b.int32(countAt) }

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.flags() & codecBits) }

// LogAppendTime reports whether MaxTimestamp stands for the timestamp of every record.
func (b Batch) LogAppendTime() bool { return b.flags()&logAppendTimeBit != 0 }

// Transactional reports whether the batch belongs to a transaction.
func (b Batch) Transactional() bool { return b.flags()&transactionalBit != 0 }

// Control reports whether the batch holds a marker rather than data.
func (b Batch) Control() bool { return b.flags()&controlBit != 0 }

// DeleteHorizon is the time from which compaction may drop the batch's tombstones and markers
// (KIP-534). It reports false if compaction has not set one.
func (b Batch) DeleteHorizon() (timestamp int64, ok bool) {
	return b.int64(baseTimestampAt), b.flags()&deleteHorizonBit != 0
}

// ChecksumValid reports whether the checksum matches.
func (b Batch) ChecksumValid() bool { return uint32(b.int32(checksumAt)) == b.checksum() }

// AssignOffsets sets the base offset and the leader epoch, as a leader does when it appends the batch.
func (b Batch) AssignOffsets(baseOffset int64, leaderEpoch int32) {
	b.putInt64(baseOffsetAt, baseOffset)
	b.putInt32(leaderEpochAt, leaderEpoch)
}

// SetProducer sets the fields of an idempotent producer, and updates the checksum.
func (b Batch) SetProducer(id int64, epoch int16, baseSequence int32) {
	b.putInt64(producerIDAt, id)
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(epoch))
	b.putInt32(baseSequenceAt, baseSequence)
	b.updateChecksum()
}

// updateChecksum makes the length and the checksum agree with the contents.
func (b Batch) updateChecksum() {
	b.putInt32(lengthAt, int32(len(b)-leaderEpochAt))
	b.putInt32(checksumAt, int32(b.checksum()))
}

func (b Batch) checksum() uint32 { return crc32.Checksum(b[attributesAt:], castagnoli) }

// flags is the low byte of the attributes; the high byte is unused.
func (b Batch) flags() byte         { return b[attributesAt+1] }
func (b Batch) setFlags(flags byte) { b[attributesAt+1] = flags }

func (b Batch) int32(at int) int32       { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64(at int) int64       { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) putInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
