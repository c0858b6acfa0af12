package records

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// recordOverhead is more than a record's or a header's lengths and deltas take in a batch.
const recordOverhead = 32

// encodedSize is an upper bound.
func encodedSize(record *kgo.Record) int {
	size := len(record.Key) + len(record.Value) + recordOverhead
	for _, header := range record.Headers {
		size += len(header.Key) + len(header.Value) + recordOverhead
	}
	return size
}

// encodeBatch returns an uncompressed batch without a producer ID.
func encodeBatch(records []*kgo.Record) []byte {
	first := records[0].Timestamp.UnixMilli()
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: int32(len(records) - 1), FirstTimestamp: first, MaxTimestamp: first,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: int32(len(records)),
	}
	for i, record := range records {
		b.MaxTimestamp = max(b.MaxTimestamp, record.Timestamp.UnixMilli())
		one := kmsg.Record{TimestampDelta64: record.Timestamp.UnixMilli() - first, OffsetDelta: int32(i), Key: record.Key, Value: record.Value}
		for _, header := range record.Headers {
			one.Headers = append(one.Headers, kmsg.Header{Key: header.Key, Value: header.Value})
		}
		body := one.AppendTo(nil)[1:] // Its length of zero takes one byte.
		b.Records = append(binary.AppendVarint(b.Records, int64(len(body))), body...)
	}
	const lengthAt, afterLength, checksumAt, afterChecksum = 8, 12, 17, 21
	data := b.AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthAt:], uint32(len(data)-afterLength))
	binary.BigEndian.PutUint32(data[checksumAt:], crc32.Checksum(data[afterChecksum:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}
