package batch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

// text returns size bytes that compress better at a higher level.
func text(size int) (data []byte) {
	for random := rand.New(rand.NewPCG(1, 2)); len(data) < size; {
		data = fmt.Appendf(data, `{"user":%d,"item":"item-%d"}`, random.IntN(300), random.IntN(50))
	}
	return data[:size]
}

func TestCancellationEndsTheCompressionOfALargeBatch(t *testing.T) {
	small, large := sample(), Build([]Record{{Timestamp: now, Value: text(compressStep)}})
	cancelled := make(chan struct{})
	close(cancelled)
	for _, codec := range []string{"gzip", "lz4", "zstd"} {
		rules := lenient()
		rules.Compression, rules.Cancel = codec, cancelled
		_, err := Validate(large, rules)
		require.ErrorIs(t, err, kerr.RequestTimedOut, codec)
		b, err := Validate(small, rules)
		require.NoError(t, err, codec)
		require.Equal(t, valuesOf(t, small), valuesOf(t, b))
	}
}

func TestCancellationEndsTheWaitForAnEncoder(t *testing.T) {
	for range cap(bestZstdSlots) {
		bestZstdSlots <- struct{}{}
		defer func() { <-bestZstdSlots }()
	}
	rules, cancelled := lenient(), make(chan struct{})
	close(cancelled)
	rules.Compression, rules.CompressionLevel, rules.Cancel = "zstd", 22, cancelled
	_, err := Validate(sample(), rules)
	require.ErrorIs(t, err, kerr.RequestTimedOut)
}

func TestABatchInTheLargestBufferGetsNoSlowLevel(t *testing.T) {
	value := append(text(200_000), make([]byte, bufferSizes[len(bufferSizes)-2])...)
	sent := recompressed(t, Build([]Record{{Timestamp: now, Value: value}}), Snappy)
	sizeAt := func(codec string, level int) int {
		rules := lenient()
		rules.Compression, rules.CompressionLevel = codec, level
		stored, err := Validate(sent, rules)
		require.NoError(t, err)
		return len(stored)
	}
	for codec, level := range map[string]int{"gzip": 9, "lz4": 17, "zstd": 22} {
		require.Equal(t, sizeAt(codec, defaultLevel), sizeAt(codec, level), codec)
	}
	require.Greater(t, sizeAt("gzip", 1), sizeAt("gzip", defaultLevel), "a quicker level applies")
}

func TestAHigherLevelGivesASmallerBatchWithTheSameRecords(t *testing.T) {
	plain := Build([]Record{{Timestamp: now, Value: text(200_000)}})
	sizeAt := func(codec string, level int) int {
		rules := lenient()
		rules.Compression, rules.CompressionLevel = codec, level
		stored, err := Validate(slices.Clone(plain), rules)
		require.NoError(t, err)
		restored, err := stored.Recompress(None)
		require.NoError(t, err)
		require.Equal(t, plain, restored)
		return len(stored)
	}
	for codec, levels := range map[string]struct{ low, usual, high int }{"gzip": {1, -1, 9}, "lz4": {9, 9, 17}, "zstd": {-131072, 3, 22}} {
		require.Less(t, sizeAt(codec, levels.high), sizeAt(codec, levels.low), codec)
		require.Equal(t, sizeAt(codec, defaultLevel), sizeAt(codec, levels.usual), codec)
	}
}

func TestTheLimitOnADecompressedRecordCountsItsBodyAndSparesPlainBatches(t *testing.T) {
	const body = 106 // attributes, two deltas, the key's size, the value with its size, and the count of headers
	plain := Build([]Record{{Timestamp: now}, {Timestamp: now, Value: make([]byte, 99)}})
	compressed, err := plain.Recompress(Gzip)
	require.NoError(t, err)
	rules := lenient()
	rules.MaxDecompressedRecord = body
	_, err = Validate(compressed, rules)
	require.NoError(t, err)
	rules.MaxDecompressedRecord--
	_, err = Validate(compressed, rules)
	require.ErrorIs(t, err, kerr.InvalidRecord)
	require.ErrorContains(t, err, "max.decompressed.message.bytes")
	_, err = Validate(plain, rules)
	require.NoError(t, err)
}
