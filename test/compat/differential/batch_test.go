//go:build compat

package differential_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/compat/drivers"
)

// epoch is the time from which the timestamps of test records count.
const epoch = 1_600_000_000_000

// sharedBatches hold offsets 0 to 8. The largest timestamp is at offset 4, inside a compressed batch.
var sharedBatches = []batch{
	{times: []int64{100, 200, 300}},
	{times: []int64{400, 9000, 600}, codec: "gzip"},
	{times: []int64{700, 800, 900}},
}

// batch describes a record batch, well formed or not.
type batch struct {
	times   []int64 // of each record, after epoch
	codec   string
	keyless bool
	padding int
	// edit makes changes before the length and the checksum are computed.
	edit func(*kmsg.RecordBatch)
}

var threeRecords = batch{times: []int64{1, 2, 3}}

func edited(edit func(*kmsg.RecordBatch)) []byte {
	return batch{times: threeRecords.times, edit: edit}.encode()
}

func (b batch) encode() []byte {
	header := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: int32(len(b.times) - 1), NumRecords: int32(len(b.times)),
		FirstTimestamp: epoch, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, after := range b.times {
		header.MaxTimestamp = max(header.MaxTimestamp, epoch+after)
		header.Records = append(header.Records, b.record(int32(i), after)...)
	}
	if b.codec != "" {
		compressor, _ := kgo.DefaultCompressor(drivers.FranzCodecs[b.codec])
		compressed, codec := compressor.Compress(new(bytes.Buffer), header.Records)
		header.Records, header.Attributes = compressed, int16(codec)
	}
	if b.edit != nil {
		b.edit(&header)
	}
	const lengthEnd, checksumEnd = 12, 21
	header.Length = int32(len(header.AppendTo(nil)) - lengthEnd)
	header.CRC = int32(crc32.Checksum(header.AppendTo(nil)[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return header.AppendTo(nil)
}

func (b batch) record(index int32, after int64) []byte {
	record := kmsg.Record{OffsetDelta: index, TimestampDelta64: after, Value: []byte("value" + strings.Repeat(".", b.padding))}
	if !b.keyless {
		record.Key = fmt.Append(nil, "key-", index)
	}
	body := record.AppendTo(nil)[1:]
	return append(kbin.AppendVarint(nil, int32(len(body))), body...)
}

// legacyMessage is a message set in the format before Kafka 0.11.
func legacyMessage() []byte {
	const sizeEnd, checksumEnd = 12, 16
	message := kmsg.MessageV1{Magic: 1, Timestamp: epoch, Key: []byte("key"), Value: bytes.Repeat([]byte("value"), 20)}
	message.MessageSize = int32(len(message.AppendTo(nil)) - sizeEnd)
	message.CRC = int32(crc32.ChecksumIEEE(message.AppendTo(nil)[checksumEnd:]))
	return message.AppendTo(nil)
}

// batchesTree describes the whole batches of a fetch as a client sees them. Kafka may add part of another.
func batchesTree(data []byte) any {
	if data == nil {
		return "null"
	}
	tree := elements{}
	for header := (kmsg.RecordBatch{}); header.ReadFrom(data) == nil; {
		size := 12 + binary.BigEndian.Uint32(data[8:])
		read, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true},
			&kmsg.FetchResponseTopicPartition{RecordBatches: data[:size]}, kgo.DefaultDecompressor(), nil)
		records := elements{}
		for _, r := range read.Records {
			records[fmt.Sprint(r.Offset)] = fmt.Sprintf("%q=%q at %s", r.Key, r.Value, timeName(r.Timestamp.UnixMilli()))
		}
		tree[fmt.Sprint(header.FirstOffset)] = fields{
			"LeaderEpoch": fmt.Sprint(header.PartitionLeaderEpoch), "Attributes": fmt.Sprint(header.Attributes),
			"LastOffsetDelta": fmt.Sprint(header.LastOffsetDelta), "MaxTimestamp": timeName(header.MaxTimestamp),
			"FirstSequence": fmt.Sprint(header.FirstSequence), "ProducerEpoch": fmt.Sprint(header.ProducerEpoch),
			"Records": records, "Fault": fmt.Sprint(read.Err),
		}
		data = data[size:]
	}
	return tree
}
