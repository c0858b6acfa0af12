package storage

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

var journalOrNot = map[string]func(*Options){"with a journal": withJournal, "without": func(*Options) {}}

// emptyState leaves log.state with no bytes, as a disk does that has falsely reported its sync.
func (f *fixture) emptyState() { f.edit(f.path(stateFile), func([]byte) []byte { return nil }) }

func TestAnEmptiedStateAfterACrashCostsNoSegment(t *testing.T) {
	t.Parallel()
	for name, adjust := range journalOrNot {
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
	for name, adjust := range journalOrNot {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, plain(0), adjust)
			for epoch := range int32(4) {
				_, err := f.Append(f.keyed("key", "value"), epoch)
				require.NoError(t, err)
				require.NoError(t, f.checkpoint())
			}
			original := f.batches()
			f.restart(f.emptyState)
			require.Equal(t, original, f.batches())
			f.requireCorruptFrom(0)
		})
	}
}

func TestNoPowerCutCorruptsALogWhoseCreationTheJournalHasNotSynced(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]Config{"synced": syncing(250), "unsynced": plain(250)} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, config, withJournal)
			files, random, gate := f.memory(), rand.New(rand.NewPCG(1, 1)), make(chan struct{})
			var images []*memfs.FS
			files.SetHook(func(op memfs.Op, path string) error {
				if inJournal(path) {
					<-gate
				} else if op != memfs.Read && op != memfs.Space {
					images = append(images, files.Kill())
				}
				return nil
			})
			late, err := &fixture{t: t, clock: f.clock}, error(nil)
			late.Log, err = f.manager.Create(ID{TopicID: [16]byte{9}, Topic: "late"}, config)
			require.NoError(t, err)
			require.NoError(t, late.AssignEpochStartOffset(2, 0))
			late.fill(4)
			files.SetHook(nil)
			close(gate)

			// requireSound leaves the new log with one more batch.
			requireSound := func(image *memfs.FS) {
				manager, err := Open(optionsFor(image, "/data"))
				require.NoError(t, err)
				manager.EnableJournal()
				found := &fixture{t: t, clock: f.clock, manager: manager}
				for _, l := range manager.Logs() {
					if l.ID() == late.ID() {
						found.Log = l
					} else if l.unidentified {
						require.NoError(t, manager.MarkStray(l))
					}
				}
				if found.Log == nil {
					found.Log, err = manager.Create(late.ID(), config)
					require.NoError(t, err)
				}
				require.NoError(t, found.Configure(config))
				_, corrupt := found.FirstCorruptOffset()
				require.False(t, corrupt)
				found.fill(1)
				found.awaitJournals()
			}
			for _, killed := range images {
				for range 4 {
					requireSound(killed.CutPower(random, 0.7))
				}
				requireSound(killed)
				for range 4 {
					requireSound(killed.CutPower(random, 0.7))
				}
			}
		})
	}
}

func TestNoPowerCutCorruptsALogThatWasEmptyWhenTheJournalWasMade(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	f.manager.EnableJournal()
	f.put("key", strings.Repeat("v", 1<<20))
	f.openOn(f.memory().Kill())
	require.Len(t, f.batches(), 1)
	f.requireIntact(f.batches())
}

func TestALargeLogThatNeverHadACheckpointIsNotCorrupt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0), withJournal)
	f.put("key", strings.Repeat("v", 1<<20))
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
