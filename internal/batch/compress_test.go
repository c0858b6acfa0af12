package batch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAHigherLevelGivesASmallerBatchWithTheSameRecords(t *testing.T) {
	var text []byte
	for random := rand.New(rand.NewPCG(1, 2)); len(text) < 200_000; {
		text = fmt.Appendf(text, `{"user":%d,"item":"item-%d"}`, random.IntN(300), random.IntN(50))
	}
	plain := Build([]Record{{Timestamp: now, Value: text}})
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
