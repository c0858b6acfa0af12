package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// threeSegments has 25 batches, in segments at 0, 10 and 20.
func threeSegments(t require.TestingT, adjust ...func(*Options)) (*fixture, []batch.Batch) {
	f := newFixture(t, compacted(10*filledSize), adjust...)
	for range 25 {
		f.clock.Add(1)
		f.fill(1)
	}
	require.Equal(t, []int64{0, 10, 20}, f.bases())
	return f, f.batches()
}

func (f *fixture) requireCorruptFrom(want int64) {
	offset, corrupt := f.FirstCorruptOffset()
	require.True(f.t, corrupt)
	require.Equal(f.t, want, offset)
}

// repairFrom does what replication does, until the log reads whole.
func (f *fixture) repairFrom(original []batch.Batch) {
	offset, corrupt := f.FirstCorruptOffset()
	require.True(f.t, corrupt)
	require.NoError(f.t, f.TruncateTo(offset))
	require.NoError(f.t, f.AppendReplicated(slices.Concat(original[f.LogEndOffset():]...)))
	f.restart()
	require.Equal(f.t, original, f.batches())
	f.requireIntact(original)
}

func TestAFlippedBitAnywhereInABatchIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	for _, victim := range []int{10, 13, 14, 19} {
		for position := range filledSize {
			f, original := threeSegments(t)
			f.restart(func() { f.flip(f.file(10, segment.LogSuffix), (victim-10)*filledSize+position) })
			served, err := fetchFrom(f.Log, 0)
			require.ErrorIs(t, err, kerr.CorruptMessage, "byte %d", position)
			require.Equal(t, original[:victim], served)
			require.EqualValues(t, 1, f.corruptions.Load())

			f.crash()
			f.requireCorruptFrom(int64(victim))
			served, err = fetchFrom(f.Log, 20)
			require.NoError(t, err)
			require.Equal(t, original[20:], served)
			served, err = fetchFrom(f.Log, int64(victim)+1)
			require.NoError(t, err, "byte %d", position)
			require.Equal(t, original[victim+1:], served)
			f.repairFrom(original)
		}
	}
}

func TestAFlippedBitPastTheRecoveryPointIsCutAndEndsTheClaimToHaveFlushedAll(t *testing.T) {
	t.Parallel()
	config := plain(0)
	config.FlushMessages = 1
	for position := range filledSize {
		f := newFixture(t, config)
		f.fill(1)
		require.NoError(t, f.Flush())
		f.fill(4)
		require.NoError(t, f.Flush())
		original := f.batches()
		f.crash()
		require.True(t, f.FlushedAllAcknowledged())

		f.flip(f.file(0, segment.LogSuffix), 4*filledSize+position)
		disk := f.memory().Kill()
		for range 2 { // the first process may die before it has told the controller
			manager, err := Open(optionsFor(disk, f.options.Dirs...))
			require.NoError(t, err)
			require.False(t, manager.Logs()[0].FlushedAllAcknowledged(), "byte %d", position)
			disk = disk.Kill()
		}
		f.openOn(disk)
		require.Equal(t, original[:4], f.batches(), "byte %d", position)
	}
}

func TestABatchThatJumpsAheadInACompactedSegmentIsCorrupt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(0))
	for _, offset := range []int64{0, 2, 3, 40} {
		b := f.keyed("k", "v")
		b.AssignOffsets(offset, 0)
		require.NoError(t, f.AppendReplicated(b))
	}
	original := f.batches()
	f.restart(func() {
		f.edit(f.file(0, segment.LogSuffix), func(data []byte) []byte {
			batch.Batch(data[original[0].Size():]).AssignOffsets(2+16, 0)
			return data
		})
	})
	served, err := fetchFrom(f.Log, 0)
	require.ErrorIs(t, err, kerr.CorruptMessage)
	require.Equal(t, original[:1], served)
	f.requireCorruptFrom(1)
}

func TestTheCorruptionMarkIsClearedOnlyIfTheBatchesAreIntact(t *testing.T) {
	t.Parallel()
	for _, intact := range []bool{true, false} {
		f, _ := threeSegments(t)
		f.restart(func() {
			if f.remove(f.path(stateFile)); !intact {
				f.flip(f.file(10, segment.LogSuffix), 80)
			}
		})
		require.Equal(t, intact, f.ClearCorruptionIfIntact(func() bool { return true }) == nil)
		f.crash()
		_, corrupt := f.FirstCorruptOffset()
		require.Equal(t, !intact, corrupt)
	}
}

func TestCorruptionThatNobodyReadsIsFound(t *testing.T) {
	t.Parallel()
	for name, find := range map[string]func(*testing.T, *fixture){
		"by the scrubber": func(t *testing.T, f *fixture) {
			f.start(t)
			require.Eventually(t, func() bool { return f.corruptions.Load() > 0 }, patient, poll)
		},
		"by compaction": func(t *testing.T, f *fixture) {
			f.AdvanceHighWatermark(f.LogEndOffset())
			_, err := compactLog(f.Log, unthrottled)
			require.ErrorIs(t, err, kerr.CorruptMessage)
		},
		"on a follower's word": func(_ *testing.T, f *fixture) { f.VerifyAt(11) },
		"by a truncation, which then cuts nothing": func(t *testing.T, f *fixture) {
			require.ErrorIs(t, f.TruncateTo(14), kerr.CorruptMessage)
			require.EqualValues(t, 25, f.LogEndOffset())
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, original := threeSegments(t, func(o *Options) { o.ScrubBytesPerSecond = 1 << 30 })
			require.NoError(t, f.Flush()) // Damage before a flush is a failed write.
			f.flip(f.file(10, segment.LogSuffix), 3*filledSize+80)
			find(t, f)
			f.requireCorruptFrom(13)
			_, err := f.Read(13, 25, 1000, true)
			require.ErrorIs(t, err, kerr.CorruptMessage)
			f.repairFrom(original)
		})
	}
}

func TestLostFilesAreFoundAtOpen(t *testing.T) {
	t.Parallel()
	shorten := func(base int64, size int) func(*fixture) {
		return func(f *fixture) {
			f.edit(f.file(base, segment.LogSuffix), func(data []byte) []byte { return data[:size] })
		}
	}
	for name, c := range map[string]struct {
		harm func(*fixture)
		at   int64
	}{
		"first segment":  {func(f *fixture) { f.remove(f.file(0, segment.LogSuffix)) }, 0},
		"middle segment": {func(f *fixture) { f.remove(f.file(10, segment.LogSuffix)) }, 10},
		"active segment": {func(f *fixture) { f.remove(f.file(20, segment.LogSuffix)) }, 20},
		"short segment":  {shorten(10, 7*filledSize), 17},
		"short log":      {shorten(20, 2*filledSize+70), 22},
		"missing state":  {func(f *fixture) { f.remove(f.path(stateFile)) }, 0},
		"flipped state":  {func(f *fixture) { f.flip(f.path(stateFile), 20) }, 0},
		"emptied state":  {func(f *fixture) { f.edit(f.path(stateFile), func([]byte) []byte { return nil }) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f, original := threeSegments(t)
			f.start(t)
			require.NoError(t, f.manager.Close(1))
			c.harm(f)
			f.openOn(f.options.FS)
			f.requireCorruptFrom(c.at)

			f.put("still", "writable")
			f.restart()
			f.requireCorruptFrom(c.at)
			served, err := fetchFrom(f.Log, 25)
			require.NoError(t, err)
			require.Len(t, served, 1)
			f.repairFrom(original)
		})
	}
}

func TestALogThatLostItsStateKeepsEveryByte(t *testing.T) {
	t.Parallel()
	f, original := threeSegments(t)
	f.restart(func() {
		f.remove(f.path(stateFile))
		f.flip(f.file(10, segment.LogSuffix), 3*filledSize+80)
	})
	require.EqualValues(t, 25*filledSize, f.Size())
	served, err := fetchFrom(f.Log, 0)
	require.ErrorIs(t, err, kerr.CorruptMessage)
	require.Equal(t, original[:13], served)
	served, err = fetchFrom(f.Log, 20)
	require.NoError(t, err)
	require.Equal(t, original[20:], served)
}

func TestACopyOfABatchInACorruptRecordIsNotServed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	copied := f.keyed("copied", "v")
	copied.AssignOffsets(1, 0)
	f.put("carrier", string(copied))
	f.put("real", "v")
	original := f.batches()
	f.restart(func() { f.flip(f.file(0, segment.LogSuffix), 9) })
	served, err := fetchFrom(f.Log, 1)
	require.NoError(t, err)
	require.Equal(t, original[1:], served)
	f.requireCorruptFrom(0)
}

func TestAPowerCutLeavesNoHoleInALogThatRolledBeforeAnyCheckpoint(t *testing.T) {
	t.Parallel()
	f, original := threeSegments(t)
	disk := f.memory().Kill()
	require.NoError(t, disk.SyncDir(f.options.Dirs[0]))
	for seed := range uint64(200) {
		manager, err := Open(optionsFor(disk.CutPower(rand.New(rand.NewPCG(seed, 0)), 0.8), f.options.Dirs...))
		require.NoError(t, err)
		log := manager.Logs()[0]
		served, err := fetchFrom(log, 0)
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, slices.Concat(original[:log.LogEndOffset()]...), slices.Concat(served...), "seed %d", seed)
		require.NoError(t, manager.Close(0))
	}
}

func TestRetentionClearsTheCorruptionMark(t *testing.T) {
	t.Parallel()
	f, original := threeSegments(t)
	f.restart(func() { f.remove(f.file(0, segment.LogSuffix)) })
	require.NoError(t, f.commitAndDeleteBefore(10))
	f.crash()
	f.requireIntact(original[10:])
}

func TestRetentionKeepsTheMarkOfALaterCorruptSegment(t *testing.T) {
	t.Parallel()
	f, _ := threeSegments(t)
	f.restart(func() {
		f.remove(f.file(0, segment.LogSuffix))
		f.flip(f.file(10, segment.LogSuffix), 3*filledSize+80)
	})
	f.VerifyAt(10)
	require.NoError(t, f.commitAndDeleteBefore(10))
	f.crash()
	f.requireCorruptFrom(13)
}

func TestAReadErrorPastTheRecoveryPointCutsNothing(t *testing.T) {
	t.Parallel()
	f, original := threeSegments(t)
	files := f.memory().Kill()
	files.SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Read && path == f.file(10, segment.LogSuffix) {
			return syscall.EIO
		}
		return nil
	})
	manager, err := Open(optionsFor(files, f.options.Dirs...))
	require.NoError(t, err)
	require.Empty(t, manager.Logs())
	require.ErrorContains(t, manager.UnloadedLogs()[0].Err, "input/output error")
	require.NoError(t, manager.Close(0))
	files.SetHook(nil)
	f.openOn(files)
	require.Equal(t, original, f.batches())
}

func TestIndexesAreRebuilt(t *testing.T) {
	t.Parallel()
	for name, corruptFiles := range map[string]func(f *fixture, path string){
		"missing": (*fixture).remove,
		"flipped": func(f *fixture, path string) { f.flip(path, 7) },
		"short":   func(f *fixture, path string) { f.edit(path, func(data []byte) []byte { return data[:5] }) },
	} {
		for _, suffix := range []string{segment.IndexSuffix, segment.TimeIndexSuffix} {
			t.Run(fmt.Sprint(name, suffix), func(t *testing.T) {
				config := plain(0)
				config.IndexIntervalBytes = 4096
				f := newFixture(t, config)
				for range 300 {
					f.clock.Add(1)
					f.fill(1)
				}
				all, records, path := f.batches(), f.records(), f.file(0, suffix)
				f.stop()
				intact, err := vfs.ReadFile(f.options.FS, path)
				require.NoError(t, err)
				corruptFiles(f, path)
				f.openOn(f.options.FS)

				f.requireRead(all, 150, 300, 5000, true)
				f.requireTimeLookups(records, epochMs+200, 250)
				f.requireIntact(all)
				rebuilt, err := vfs.ReadFile(f.options.FS, path)
				require.NoError(t, err)
				require.Equal(t, intact, rebuilt)
			})
		}
	}
}

func TestHolesThatAPowerCutLeavesInANewLogAreCutOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	require.NoError(t, f.AssignEpochStartOffset(0, 0))
	f.fill(5)
	f.options.FS = f.memory().Kill()
	f.remove(f.path(stateFile))
	f.flip(f.file(0, segment.LogSuffix), 2*filledSize+80)
	f.openOn(f.memory())
	require.Len(t, f.batches(), 2)
	require.EqualValues(t, 2, f.LogEndOffset())
}
