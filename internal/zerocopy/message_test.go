package zerocopy

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage"
)

func TestUnsentRepliesCopyABoundedAmount(t *testing.T) {
	store, err := storage.Open(storage.Options{Dirs: []string{t.TempDir()}})
	require.NoError(t, err)
	defer func() { require.NoError(t, store.Close(0)) }()
	require.NoError(t, store.Start())
	log, err := store.Create(storage.ID{TopicID: [16]byte{1}, Topic: "t"}, storage.Config{FlushMs: math.MaxInt64})
	require.NoError(t, err)
	data := batch.Build([]batch.Record{{Value: make([]byte, 20<<10)}})
	_, err = log.Append(data, 0)
	require.NoError(t, err)

	const replies, partitions = 200, 30
	var unsent []*Message
	inMemory := 0
	for range replies {
		m := New()
		for range partitions {
			records, err := log.Read(0, 1, len(data), true)
			require.NoError(t, err)
			require.NoError(t, m.AppendRecords(records))
		}
		require.Equal(t, partitions*len(data), m.Len())
		unsent, inMemory = append(unsent, m), inMemory+len(m.Bytes)
	}
	require.LessOrEqual(t, inMemory, replies*allowance+maxCopied)
	for _, m := range unsent {
		m.Release()
	}
	require.Zero(t, copied.Load())
}
