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
	"github.com/ikada-io/ikada/test/internal/segments"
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
	store.EnableJournal()
	log = store.Logs()[0]
	require.NoError(t, log.Configure(config))
	require.NoError(t, log.Flush())
	more(add)
	if flushMessages == 1 {
		require.NoError(t, log.Flush())
	}
	dataDir = t.TempDir()
	require.NoError(t, os.CopyFS(dataDir, os.DirFS(live)))
	require.NoError(t, store.Close(0))
	return dataDir, filepath.Join(dataDir, "t-0")
}

func record() batch.Batch { return batch.Build([]batch.Record{{Key: []byte("k"), Value: []byte("v")}}) }

func requireTails(t *testing.T, dir string, scope Scope, want ...tail) {
	t.Helper()
	journal, err := readJournal(filepath.Dir(dir))
	require.NoError(t, err)
	tails, err := unsynced(dir, journal, scope)
	require.NoError(t, err)
	require.ElementsMatch(t, want, tails)
}

func TestASyncedLogCanLoseOnlyWhatTheJournalGivesBack(t *testing.T) {
	size, large := len(record()), batch.Build([]batch.Record{{Value: make([]byte, 900<<10)}})
	dataDir, dir := killedBroker(t, 1, func(add func(batch.Batch)) {
		add(record())
		add(large) // it bypasses the journal
		add(record())
	})
	requireTails(t, dir, SyncedLogs, tail{segments.Paths(vfs.OS{}, dir)[0], 4*size + len(large), 5*size + len(large)})
	lost, err := LoseTails(dataDir, SyncedLogs, rand.New(rand.NewPCG(1, 1)))
	require.NoError(t, err)
	require.Positive(t, lost)

	store, err := storage.Open(storage.Options{Dirs: []string{dataDir}, FS: vfs.OS{}, Rand: env.SeededRand(0)})
	require.NoError(t, err)
	require.NoError(t, store.Close(0))
	entries, err := segments.Entries(vfs.OS{}, dir, math.MaxInt64)
	require.NoError(t, err)
	require.Len(t, entries, 6)
}

func TestAnUnsyncedLogCanLoseWhatFollowsItsCheckpointAndMarkers(t *testing.T) {
	size, abort := len(record()), batch.Marker{ProducerID: 7}.Batch()

	dataDir, dir := killedBroker(t, 0, func(add func(batch.Batch)) { add(record()) })
	requireTails(t, dir, SyncedLogs)
	requireTails(t, dir, AllLogs, tail{segments.Paths(vfs.OS{}, dir)[0], 3 * size, 4 * size})
	lost, err := LoseTails(dataDir, AllLogs, rand.New(rand.NewPCG(1, 1)))
	require.NoError(t, err)
	require.Positive(t, lost)

	_, dir = killedBroker(t, 0, func(add func(batch.Batch)) {
		aborted := record()
		aborted.SetTransaction(7, 0, 0)
		add(aborted)
		add(abort)
		add(record())
	})
	requireTails(t, dir, AllLogs, tail{segments.Paths(vfs.OS{}, dir)[0], 4*size + len(abort), 5*size + len(abort)})

	entries, err := segments.Entries(vfs.OS{}, dir, 6)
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
