package storage

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// emptyState leaves log.state with no bytes, as a disk does that has falsely reported its sync.
func (f *fixture) emptyState() { f.edit(f.path(stateFile), func([]byte) []byte { return nil }) }

func TestAnEmptiedStateAfterACrashCostsNoSegment(t *testing.T) {
	t.Parallel()
	for name, adjust := range map[string]func(*Options){"with a journal": withJournal, "without": func(*Options) {}} {
		t.Run(name, func(t *testing.T) {
			f, original := threeSegments(t, adjust)
			require.NoError(t, f.commitAndDeleteBefore(10))
			f.restart(f.emptyState)
			require.Equal(t, original[10:], f.batches())
			f.requireCorruptFrom(10)
		})
	}
}

func TestAnEmptiedStateAfterACrashCostsNoBatchOfAnEarlierEpoch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0), withJournal)
	for epoch := range int32(4) {
		_, err := f.Append(f.keyed("key", strings.Repeat("v", unrecordedLogBytes/4)), epoch)
		require.NoError(t, err)
		require.NoError(t, f.checkpoint())
	}
	original := f.batches()
	f.restart(f.emptyState)
	require.Len(t, f.batches(), len(original))
	f.requireCorruptFrom(0)
}

func TestALargeLogThatNeverHadACheckpointIsNotCorrupt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0), withJournal)
	f.put("key", strings.Repeat("v", unrecordedLogBytes))
	f.awaitJournals()
	f.openOn(f.memory().Kill())
	require.Len(t, f.batches(), 1)
	_, corrupt := f.FirstCorruptOffset()
	require.False(t, corrupt)
}

func TestReadingOfflineFindsAnEmptiedState(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ brokerEpoch, start int64 }{"after a clean stop": {1, 0}, "after retention and a crash": {0, 10}} {
		t.Run(name, func(t *testing.T) {
			f, original := threeSegments(t, onDisk(t))
			f.start(t)
			require.NoError(t, f.commitAndDeleteBefore(c.start))
			require.NoError(t, f.manager.Close(c.brokerEpoch))
			f.emptyState()
			found, batches := inspect(t, f.Dir(), 0)
			require.Equal(t, original[c.start:], batches)
			require.Len(t, found.Corruption, 1)
			require.Contains(t, found.Corruption[0], "log.state is missing or corrupt")
		})
	}
}
