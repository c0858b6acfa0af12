package batch

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/testutil/testframing"
)

func valuesOf(t require.TestingT, b Batch) (values [][]byte) {
	for _, record := range collect(t, b) {
		values = append(values, record.Value)
	}
	return values
}

func TestEachFramingHasItsOutcome(t *testing.T) {
	for _, c := range testframing.Cases() {
		t.Run(c.Name, func(t *testing.T) {
			sent := Batch(c.Batch())
			b, err := Validate(sent, lenient())
			require.True(t, bytes.Equal(c.Batch(), sent), "the request's bytes stay as they are")
			if !c.Accepted() {
				require.ErrorIs(t, err, kerr.InvalidRecord)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.Outcome == testframing.Kept, bytes.Equal(sent, b), "stored as it was sent")
			require.Equal(t, sent.Codec(), b.Codec())
			require.Equal(t, c.Values, valuesOf(t, b))
			require.Len(t, consume(t, b), len(c.Values))
		})
	}
}

func TestWhatEarlierReleasesStoredIsStillRead(t *testing.T) {
	for _, c := range testframing.Cases() {
		if c.Outcome != testframing.OnceKept {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			require.Equal(t, c.Values, valuesOf(t, c.Batch()))
			compacted, err := NewMemoryLimit().Filter(c.Batch(), 0, func(Record) bool { return true })
			require.NoError(t, err)
			_, err = Validate(compacted, lenient())
			require.NoError(t, err, "compaction writes what Java reads")
		})
	}
}

func TestAnIrregularBatchKeepsItsHeaderAndObeysTheTopic(t *testing.T) {
	irregular := append(recompressed(t, sample(), Gzip), "trailing"...)
	irregular.SetTransaction(7, 2, 40)
	rules := lenient()
	rules.LogAppendTime = true
	for range 2 {
		b, err := Validate(irregular, rules)
		require.NoError(t, err)
		require.True(t, b.ChecksumValid() && b.Transactional() && b.LogAppendTime())
		require.Equal(t, []int64{7, 2, 40, now}, []int64{b.ProducerID(), int64(b.ProducerEpoch()), int64(b.BaseSequence()), b.MaxTimestamp()})
	}

	// One large block holds the noise once, and each of the broker's small blocks holds it again.
	noise := make([]byte, 1<<10)
	for i := range noise {
		noise[i] = byte(i * i >> 3)
	}
	compact := Build([]Record{{Value: bytes.Repeat(noise, 1<<10)}})
	out := bytes.NewBuffer(slices.Clone(compact[:HeaderSize]))
	encoder := lz4.NewWriter(out)
	_, err := encoder.Write(compact[HeaderSize:])
	require.NoError(t, errors.Join(err, encoder.Close()))
	irregular = append(out.Bytes(), 0)
	irregular.setFlags(byte(LZ4))
	irregular.updateChecksum()
	rules.MaxBytes = len(irregular)
	_, err = Validate(irregular, rules)
	require.ErrorIs(t, err, kerr.MessageTooLarge)
	require.ErrorContains(t, err, "irregular")
}

func TestZstdBlocksMayEndAnywhereInABuffer(t *testing.T) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(t, err)
	rapid.Check(t, func(t *rapid.T) {
		value := bytes.Repeat([]byte("ikada"), bufferSizes[0])[:bufferSizes[0]+rapid.IntRange(-100, 200_000).Draw(t, "excess")]
		plain := Build([]Record{{Value: value}})
		out := bytes.NewBuffer(slices.Clone(plain[:HeaderSize]))
		encoder.Reset(out)
		for part := range slices.Chunk(plain[HeaderSize:], rapid.IntRange(1000, 200_000).Draw(t, "block")) {
			_, err := encoder.Write(part)
			require.NoError(t, err)
			require.NoError(t, encoder.Flush())
		}
		require.NoError(t, encoder.Close())
		b := Batch(out.Bytes())
		b.setFlags(byte(Zstd))
		b.updateChecksum()
		b, err := Validate(b, lenient())
		require.NoError(t, err)
		require.True(t, bytes.Equal(value, valuesOf(t, b)[0]))
	})
}

func TestADamagedFramingIsRefusedOrStaysReadable(t *testing.T) {
	cases := slices.DeleteFunc(slices.Clone(testframing.Cases()), func(c testframing.Case) bool { return !c.Accepted() || c.Size() > 1000 })
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			c := cases[rapid.IntRange(0, len(cases)-1).Draw(t, "case")]
			c = c.Flipped(rapid.IntRange(0, 8*c.Size()-1).Draw(t, "bit"))
			if b, err := Validate(c.Batch(), lenient()); err == nil {
				require.Len(t, collect(t, b), len(c.Values), c.Name)
			}
		}
	})
}
