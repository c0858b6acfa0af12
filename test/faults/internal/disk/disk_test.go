package disk

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage"
)

// killedBroker returns a data directory whose one log has three checkpointed records, and then
// what more appends.
func killedBroker(t *testing.T, flushMessages int64, more func(add func(batch.Batch))) (dataDir, logDir string) {
	live, config := t.TempDir(), storage.Config{FlushMessages: flushMessages, FlushMs: math.MaxInt64, SegmentBytes: 1 << 20}
	store, err := storage.Open(storage.Options{Dirs: []string{live}, FS: vfs.OS{}, Rand: env.SeededRand(0)})
	require.NoError(t, err)
	log, err := store.Create(storage.ID{TopicID: [16]byte{1}, Topic: "t"}, config)
	require.NoError(t, err)
	add := func(b batch.Batch) {
		_, err := log.Append(b, 0)
		require.NoError(t, err)
	}
	for range 3 {
		add(record())
	}
	require.NoError(t, store.Close(0))
	store, err = storage.Open(storage.Options{Dirs: []string{live}, FS: vfs.OS{}, Rand: env.SeededRand(0)})
	require.NoError(t, err)
	log = store.Logs()[0]
	require.NoError(t, log.Configure(config))
	more(add)
	dataDir = t.TempDir()
	require.NoError(t, os.CopyFS(dataDir, os.DirFS(live)))
	require.NoError(t, store.Close(0))
	return dataDir, filepath.Join(dataDir, "t-0")
}

func record() batch.Batch { return batch.Build([]batch.Record{{Key: []byte("k"), Value: []byte("v")}}) }

func TestOnlyUnflushedBytesCanBeLost(t *testing.T) {
	size, abort := len(record()), batch.Marker{ProducerID: 7}.Batch()
	one := func(add func(batch.Batch)) { add(record()) }

	dataDir, dir := killedBroker(t, 0, one)
	tails, err := unflushed(dir)
	require.NoError(t, err)
	require.Equal(t, []tail{{segments(dir)[0], 3 * size, 4 * size}}, tails)
	lost, err := LoseTails(dataDir, rand.New(rand.NewPCG(1, 1)))
	require.NoError(t, err)
	require.Positive(t, lost)

	_, dir = killedBroker(t, 1, one)
	tails, err = unflushed(dir)
	require.NoError(t, err)
	require.Empty(t, tails, "every write was flushed")

	_, dir = killedBroker(t, 0, func(add func(batch.Batch)) {
		aborted := record()
		aborted.SetTransaction(7, 0, 0)
		add(aborted)
		add(abort)
		add(record())
	})
	tails, err = unflushed(dir)
	require.NoError(t, err)
	require.Equal(t, []tail{{segments(dir)[0], 4*size + len(abort), 5*size + len(abort)}}, tails)

	entries, err := Entries(dir, 6)
	require.NoError(t, err)
	var hidden []bool
	for _, entry := range entries {
		hidden = append(hidden, entry.Hidden)
	}
	require.Equal(t, []bool{false, false, false, true, true, false}, hidden)
}

func TestAFlipRemainsUntilTheFileIsRepaired(t *testing.T) {
	path := filepath.Join(t.TempDir(), "0.log")
	require.NoError(t, os.WriteFile(path, record(), 0o644))
	flip, err := FlipBit(path, rand.New(rand.NewPCG(1, 1)))
	require.NoError(t, err)
	require.True(t, flip.Remains())
	require.NoError(t, os.WriteFile(path, record(), 0o644))
	require.False(t, flip.Remains())
}
