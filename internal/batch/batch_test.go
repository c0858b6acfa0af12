package batch

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

var codecs = []Codec{None, Gzip, Snappy, LZ4, Zstd}

func recompressed(t require.TestingT, b Batch, codec Codec) Batch {
	b, err := b.Recompress(codec)
	require.NoError(t, err)
	return b
}

func collect(t require.TestingT, b Batch) (records []Record) {
	require.NoError(t, b.Walk(func(r Record) bool {
		records = append(records, Record{Offset: r.Offset, Timestamp: r.Timestamp, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
		return true
	}))
	return records
}

// consume decodes a batch the way a franz-go consumer does.
func consume(t require.TestingT, b Batch) []*kgo.Record {
	partition, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
	require.NoError(t, partition.Err)
	return partition.Records
}

func TestFilteredBatchesReadTheSameHereAndInAClient(t *testing.T) {
	nullable := rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOfN(rapid.Byte(), 0, 200))
	rapid.Check(t, func(t *rapid.T) {
		records := make([]Record, rapid.IntRange(1, 20).Draw(t, "count"))
		for i := range records {
			records[i] = Record{Offset: int64(100 + i), Timestamp: rapid.Int64Range(0, 1<<42).Draw(t, "time"), Key: nullable.Draw(t, "key"), Value: nullable.Draw(t, "value")}
		}
		b := recompressed(t, Build(records), rapid.SampledFrom(codecs).Draw(t, "codec"))
		b.AssignOffsets(100, 7)
		b.SetProducer(5, 1, math.MaxInt32)
		require.Equal(t, records, collect(t, b))

		mask, horizon := rapid.Uint32().Draw(t, "mask"), rapid.Int64Range(0, 1<<42).Draw(t, "horizon")
		keep := func(r Record) bool { return mask>>(r.Offset-100)&1 == 1 }
		filtered, err := NewMemoryLimit().Filter(b, horizon, keep)
		require.NoError(t, err)
		require.True(t, filtered.ChecksumValid())
		require.Equal(t, b.LastOffset(), filtered.LastOffset())
		require.Equal(t, int32(len(records)-2)&math.MaxInt32, filtered.LastSequence())
		if got, ok := filtered.DeleteHorizon(); ok || horizon > 0 {
			require.Equal(t, horizon, got)
		}

		want := slices.DeleteFunc(records, func(r Record) bool { return !keep(r) })
		require.ElementsMatch(t, want, collect(t, filtered))
		var consumed []Record
		for _, r := range consume(t, filtered) {
			consumed = append(consumed, Record{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value})
		}
		require.ElementsMatch(t, want, consumed)
	})
}

func TestFilterKeepsHeaders(t *testing.T) {
	b := Build([]Record{{}, {headers: []byte{2, 2, 'k', 2, 'v'}}})
	filtered, err := NewMemoryLimit().Filter(b, 0, func(r Record) bool { return r.Offset == 1 })
	require.NoError(t, err)
	require.Equal(t, []kgo.RecordHeader{{Key: "k", Value: []byte("v")}}, consume(t, filtered)[0].Headers)
}

func TestRawSnappy(t *testing.T) {
	plain := Build([]Record{{}})
	raw := append(slices.Clone(plain[:HeaderSize]), snappy.Encode(nil, plain[HeaderSize:])...)
	raw.setFlags(byte(Snappy))
	raw.updateChecksum()
	require.Equal(t, collect(t, plain), collect(t, raw))
}

func TestRecordsLargerThanTheFirstBuffers(t *testing.T) {
	value := bytes.Repeat([]byte("ikada"), 1<<19)
	for _, codec := range codecs {
		got := collect(t, recompressed(t, Build([]Record{{Value: value}}), codec))
		require.True(t, bytes.Equal(value, got[0].Value), codec)
	}
}
