package compaction

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
)

func TestADeleteHorizonNeverGrowsABatchBeyondWhatCanBeDecompressed(t *testing.T) {
	const now, tombstones = 1_800_000_000_000, 1000
	records := []batch.Record{{Timestamp: now, Key: []byte("0"), Value: []byte("superseded")}}
	for i := range tombstones {
		records = append(records, batch.Record{Timestamp: now, Key: fmt.Append(nil, i)})
	}
	room := batch.MaxDecompressedBytes - len(batch.Build(records))
	b, err := batch.Build(append(records, batch.Record{Timestamp: now, Key: []byte("large"), Value: make([]byte, room)})).Recompress(batch.LZ4)
	require.NoError(t, err)

	round := NewRound(Scope{To: b.LastOffset() + 1, MaxKeys: int64(b.Count()), Memory: 1 << 20, Now: now, DeleteRetentionMs: 86_400_000, Cleaned: -1})
	require.NoError(t, round.MapKeys(b))
	filtered, err := round.Filter(b)
	require.NoError(t, err)
	require.NoError(t, filtered.Batch.Walk(func(batch.Record) bool { return true }))
	require.Equal(t, b.Count()-1, filtered.Batch.Count())
	require.Zero(t, round.Progress().TombstonesDue, "another round would change nothing")
}
