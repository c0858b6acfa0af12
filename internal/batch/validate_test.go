package batch

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/testutil/testframing"
)

const now = 1_800_000_000_000

func lenient() Rules {
	return Rules{MaxBytes: 2 << 20, AllowZstd: true, Now: time.UnixMilli(now), MaxBeforeMs: math.MaxInt64, MaxAfterMs: math.MaxInt64}
}

func sample() Batch {
	return Build([]Record{
		{Timestamp: now - 10, Key: []byte("a"), Value: bytes.Repeat([]byte("x"), 500)},
		{Timestamp: now + 10, Key: []byte{}},
		{Timestamp: now, Value: []byte("z")},
	})
}

func TestValidateRefuses(t *testing.T) {
	edit := func(change func(Batch)) Batch {
		b := sample()
		change(b)
		b.updateChecksum()
		return b
	}
	flagged := func(flags byte) Batch { return edit(func(b Batch) { b.setFlags(flags) }) }
	counted := func(count int32) Batch {
		return edit(func(b Batch) { b.putInt32(countAt, count); b.putInt32(lastOffsetDeltaAt, count-1) })
	}
	flipped := sample()
	flipped[100]++
	reordered := Build([]Record{{}})
	reordered[HeaderSize+3] = 2
	reordered.updateChecksum()

	for _, c := range []struct {
		says  string
		kind  *kerr.Error
		data  []byte
		rules func(*Rules)
	}{
		{"no record batch", kerr.InvalidRecord, nil, nil},
		{"format v1", kerr.UnsupportedForMessageFormat, edit(func(b Batch) { b[magicAt] = 1 })[:30], nil},
		{"malformed", kerr.InvalidRecord, edit(func(b Batch) { b[magicAt] = 3 }), nil},
		{"cut short", kerr.InvalidRecord, sample()[:100], nil},
		{"exactly one", kerr.InvalidRecord, append(sample(), sample()...), nil},
		{"CRC", kerr.CorruptMessage, flipped, nil},
		{"as sent", kerr.MessageTooLarge, sample(), func(r *Rules) { r.MaxBytes = len(sample()) - 1 }},
		{"compression.type", kerr.MessageTooLarge, recompressed(t, sample(), Gzip), func(r *Rules) { r.MaxBytes, r.Compression = 300, "uncompressed" }},
		{"base offset", kerr.InvalidRecord, edit(func(b Batch) { b.AssignOffsets(1, 0) }), nil},
		{"spans 3", kerr.InvalidRecord, edit(func(b Batch) { b.putInt32(countAt, 2) }), nil},
		{"follow the last", kerr.InvalidRecord, counted(2), nil},
		{"record 4 of 4", kerr.InvalidRecord, counted(4), nil},
		{"offset delta 1", kerr.InvalidRecord, reordered, nil},
		{"control", kerr.InvalidRecord, flagged(controlBit), nil},
		{"delete horizon", kerr.InvalidRecord, flagged(deleteHorizonBit), nil},
		{"no producer ID", kerr.InvalidRecord, flagged(transactionalBit), nil},
		{"negative sequence", kerr.InvalidRecord, edit(func(b Batch) { b.SetProducer(1, 0, -1) }), nil},
		{"codec 5", kerr.UnsupportedCompressionType, flagged(5), nil},
		{"decompressing lz4", kerr.InvalidRecord, flagged(byte(LZ4)), nil},
		{"version 7", kerr.UnsupportedCompressionType, recompressed(t, sample(), Zstd), func(r *Rules) { r.AllowZstd = false }},
		{"record 2 of the batch has no key", kerr.InvalidRecord, sample(), func(r *Rules) { r.RequireKeys = true }},
		{"before.max.ms", kerr.InvalidTimestamp, sample(), func(r *Rules) { r.MaxBeforeMs = 9 }},
		{"after.max.ms", kerr.InvalidTimestamp, sample(), func(r *Rules) { r.MaxAfterMs = 9 }},
	} {
		t.Run(c.says, func(t *testing.T) {
			rules := lenient()
			if c.rules != nil {
				c.rules(&rules)
			}
			_, err := Validate(c.data, rules)
			require.ErrorIs(t, err, c.kind)
			require.ErrorContains(t, err, c.says)
		})
	}
}

func TestValidateRefusesPastTheDecompressionLimit(t *testing.T) {
	frame, err := compression{codec: Zstd}.compress(nil, make([]byte, 1<<20))
	require.NoError(t, err)
	b := slices.Concat(sample()[:HeaderSize], bytes.Repeat(frame, MaxDecompressedBytes>>20+1))
	b.setFlags(byte(Zstd))
	b.updateChecksum()
	_, err = Validate(b, lenient())
	require.ErrorIs(t, err, kerr.MessageTooLarge)
	require.ErrorContains(t, err, "128 MiB")
}

func TestValidateRepairsTheMaxTimestampAndAppliesTheTopicsCodec(t *testing.T) {
	for _, sent := range codecs {
		for _, topic := range append([]string{"producer"}, codecNames[:]...) {
			b := recompressed(t, sample(), sent)
			b.putInt64(maxTimestampAt, -1)
			b.updateChecksum()
			rules := lenient()
			rules.Compression, rules.MaxBeforeMs, rules.MaxAfterMs = topic, 10, 10
			b, err := Validate(b, rules)
			require.NoError(t, err)
			require.EqualValues(t, now+10, b.MaxTimestamp())
			require.Len(t, consume(t, b), 3)
			if topic == "producer" {
				topic = sent.String()
			}
			require.Equal(t, topic, b.Codec().String())
		}
	}
}

func TestLogAppendTimeReplacesTimestampsAndIgnoresBounds(t *testing.T) {
	rules := lenient()
	rules.LogAppendTime, rules.MaxBeforeMs, rules.MaxAfterMs = true, 0, 0
	b, err := Validate(sample(), rules)
	require.NoError(t, err)
	for i, record := range consume(t, b) {
		require.EqualValues(t, now, record.Timestamp.UnixMilli())
		require.EqualValues(t, now, collect(t, b)[i].Timestamp)
	}
}

func TestValidateDoesNotAllocateForPlainBatches(t *testing.T) {
	b, rules := sample(), lenient()
	require.Zero(t, testing.AllocsPerRun(10, func() { _, _ = Validate(b, rules) }))
}

func FuzzValidate(f *testing.F) {
	for _, codec := range codecs {
		f.Add([]byte(recompressed(f, sample(), codec)))
	}
	for _, c := range testframing.Cases() {
		if c.Size() < 1000 {
			f.Add(c.Batch())
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = slices.Clone(data)
		if len(data) >= HeaderSize {
			Batch(data).updateChecksum() // or nothing would get past the checksum
		}
		b, err := Validate(data, lenient())
		if err != nil {
			require.IsType(t, &kafkaerr.Error{}, err)
			return
		}
		require.True(t, b.ChecksumValid())
		require.Len(t, collect(t, b), int(b.Count()))
	})
}

func BenchmarkValidate(b *testing.B) {
	records := make([]Record, 150)
	for i := range records {
		records[i] = Record{Timestamp: now, Value: fmt.Appendf(nil, "%064x%036d", uint64(i)*0x9e3779b97f4a7c15, i)}
	}
	for _, codec := range codecs {
		b.Run(codec.String(), func(b *testing.B) {
			plain, rules := Build(records), lenient()
			data := recompressed(b, plain, codec)
			b.SetBytes(int64(len(plain)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Validate(data, rules); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
