package storage

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func produced(id int64, epoch int16, sequence int32, count int) batch.Batch {
	b := batch.Build(slices.Repeat([]batch.Record{{Timestamp: epochMs, Key: []byte("k"), Value: []byte("v")}}, count))
	b.SetProducer(id, epoch, sequence)
	return b
}

func stamped(base int64, epoch int32, count int) batch.Batch {
	b := produced(-1, -1, -1, count)
	b.AssignOffsets(base, epoch)
	return b
}

func (f *fixture) refuses(b batch.Batch, kind error) {
	end := f.LogEndOffset()
	_, err := f.Append(b, max(0, f.LatestEpoch()))
	require.ErrorIs(f.t, err, kind)
	require.Equal(f.t, end, f.LogEndOffset())
}

// crash loses all that was not synced.
func (f *fixture) crash() { f.openOn(f.memory().CutPower(rand.New(rand.NewPCG(0, 0)), 0)) }

func TestProducerSequences(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(300))
	first := f.add(produced(7, 1, math.MaxInt32-2, 2))
	wrapped := f.add(produced(7, 1, math.MaxInt32, 2))
	for sequence := range int32(3) {
		f.add(produced(7, 1, 1+sequence, 1))
	}
	for _, again := range []func(){func() {}, func() { f.openOn(f.memory().Kill()) }, func() { f.restart() }} {
		again()
		require.Equal(t, first, f.add(produced(7, 1, math.MaxInt32-2, 2)))
		require.Equal(t, wrapped, f.add(produced(7, 1, math.MaxInt32, 2)))
		require.EqualValues(t, 7, f.LogEndOffset())
		f.refuses(produced(7, 1, 5, 1), kerr.OutOfOrderSequenceNumber)
		f.refuses(produced(7, 1, 3, 2), kerr.OutOfOrderSequenceNumber)
		f.refuses(produced(7, 2, 4, 1), kerr.OutOfOrderSequenceNumber)
		f.refuses(produced(7, 0, 4, 1), kerr.InvalidProducerEpoch)
	}
	f.add(produced(7, 1, 4, 1))
	f.refuses(produced(7, 1, math.MaxInt32-2, 2), kerr.OutOfOrderSequenceNumber)
	f.add(produced(7, 2, 0, 1))
	f.refuses(produced(7, 1, 5, 1), kerr.InvalidProducerEpoch)
}

func TestTruncationRollsProducersBack(t *testing.T) {
	t.Parallel()
	for _, loseSnapshots := range []bool{false, true} {
		f := newFixture(t, plain(300))
		f.add(produced(1, 0, 0, 1))
		for sequence := range int32(10) {
			f.add(produced(2, 0, sequence, 1))
		}
		for sequence := range int32(10) {
			f.add(produced(1, 1, sequence, 1))
		}
		f.restart(func() {
			if loseSnapshots {
				f.flip(f.file(4, segment.ProducersSuffix), 8)
			}
		})
		require.NoError(t, f.TruncateTo(6))
		require.EqualValues(t, 0, f.add(produced(1, 0, 0, 1)).BaseOffset)
		require.EqualValues(t, 1, f.add(produced(2, 0, 0, 1)).BaseOffset)
		f.refuses(produced(2, 0, 6, 1), kerr.OutOfOrderSequenceNumber)
		require.EqualValues(t, 6, f.add(produced(2, 0, 5, 1)).BaseOffset)
	}
}

func TestIdleProducersExpireByTheBrokersClock(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0), func(o *Options) { o.ProducerExpiry = time.Hour })
	f.add(produced(1, 0, 0, 1))
	f.clock.Add(2 * time.Hour.Milliseconds())
	f.add(produced(2, 0, 0, 1))
	f.expireProducers()
	f.restart()
	f.refuses(produced(2, 0, 9, 1), kerr.OutOfOrderSequenceNumber)
	require.EqualValues(t, 2, f.add(produced(1, 0, 9, 1)).BaseOffset)
}

func TestAFullTruncationTakesTheLeadersProducersAndABatchThatStraddlesItsStart(t *testing.T) {
	t.Parallel()
	leader, follower := newFixture(t, plain(0)), newFixture(t, plain(0))
	leader.add(produced(1, 0, 0, 3))
	leader.add(produced(2, 0, 0, 3))
	require.NoError(t, leader.commitAndDeleteBefore(4))
	require.NoError(t, follower.AssignEpochStartOffset(9, 0))
	follower.fill(9)
	require.NoError(t, follower.RaiseCleanedOffset(2))

	require.Error(t, follower.TruncateFullyAndStartAt(4, []byte("nonsense")))
	require.NoError(t, follower.TruncateFullyAndStartAt(4, leader.ProducerSnapshot(4)))
	follower.crash()
	require.Equal(t, [4]int64{4, 4, -1, -1}, [4]int64{follower.LogStartOffset(), follower.LogEndOffset(), follower.CleanedOffset(), int64(follower.LatestEpoch())})
	require.NoError(t, follower.AppendReplicated(leader.batches()[0]))
	require.True(t, follower.GapUnflushed())
	require.NoError(t, follower.Flush())
	require.False(t, follower.GapUnflushed())
	follower.crash()
	require.Equal(t, leader.records(), follower.records())
	require.Equal(t, leader.ProducerSnapshot(6), follower.ProducerSnapshot(6))
}

func TestReplicatedDataIsCheckedBeforeAnyIsWritten(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	require.NoError(t, f.AppendReplicated(stamped(0, 2, 5)))
	flipped := stamped(6, 2, 1)
	flipped[len(flipped)-2]++
	for name, second := range map[string][]byte{
		"checksum": flipped, "cut short": stamped(6, 2, 1)[:65], "overlap": stamped(5, 2, 3), "older epoch": stamped(6, 1, 1),
	} {
		require.ErrorIs(t, f.AppendReplicated(append(stamped(5, 2, 1), second...)), ErrCorrupt, name)
	}
	require.ErrorIs(t, f.AppendReplicated(stamped(0, 2, 5)), ErrCorrupt)
	require.EqualValues(t, 5, f.LogEndOffset())
}

func TestReplicatedDataMayOverlapTheEndOrSkipFarAhead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	require.NoError(t, f.AppendReplicated(stamped(0, 0, 5)))
	require.NoError(t, f.AppendReplicated(append(stamped(3, 0, 5), stamped(1<<40, 0, 1)...)))
	require.NoError(t, f.Flush())
	f.crash()
	require.Equal(t, []batch.Batch{stamped(0, 0, 5), stamped(3, 0, 5), stamped(1<<40, 0, 1)}, f.batches())
}

func TestEpochHistory(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	endOf := func(epoch int32) [2]int64 {
		found, end := f.EndOffsetForEpoch(epoch)
		return [2]int64{int64(found), end}
	}
	require.Equal(t, [2]int64{-1, -1}, endOf(3))
	require.NoError(t, f.AppendReplicated(append(stamped(0, 2, 5), stamped(5, 4, 5)...)))
	for _, epoch := range []int32{6, 8, 7} {
		require.NoError(t, f.AssignEpochStartOffset(epoch, 10))
	}
	f.openOn(f.memory().Kill())
	require.NoError(t, f.Flush())
	f.crash()
	require.Equal(t, [2]int32{4, 8}, [2]int32{f.LastBatchEpoch(), f.LatestEpoch()})
	for epoch, want := range map[int32][2]int64{1: {1, 0}, 2: {2, 5}, 3: {2, 5}, 6: {4, 10}, 9: {8, 10}} {
		require.Equal(t, want, endOf(epoch), epoch)
	}
	_, err := f.Append(stamped(0, 0, 1), 7)
	require.ErrorIs(t, err, kerr.NotLeaderForPartition)

	require.NoError(t, f.AppendReplicated(stamped(10, 5, 1)))
	require.Equal(t, [2]int64{5, 11}, endOf(9))
	require.NoError(t, f.AssignEpochStartOffset(9, 11))
	require.NoError(t, f.TruncateTo(11))
	require.EqualValues(t, 5, f.LatestEpoch())
}

func TestAnEpochWhoseStartWasLostDoesNotComeBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	f.fill(3)
	require.NoError(t, f.AssignEpochStartOffset(5, 3))
	f.edit(f.file(0, segment.LogSuffix), func(data []byte) []byte { return data[:filledSize] })
	f.openOn(f.memory().Kill())
	f.fill(2)
	f.openOn(f.memory().Kill())
	require.Equal(t, [2]int64{3, 0}, [2]int64{f.LogEndOffset(), int64(f.LatestEpoch())})
}

func TestRollingBySizeAndAgeCostsOneSyncInALogsLife(t *testing.T) {
	t.Parallel()
	config := plain(3 * filledSize)
	config.SegmentMs, config.SegmentJitterMs = 1000, 100
	f := newFixture(t, config)
	var syncs []memfs.Op
	f.memory().SetHook(func(op memfs.Op, _ string) error {
		if op == memfs.Sync || op == memfs.SyncDir {
			syncs = append(syncs, op)
		}
		return nil
	})
	_, err := f.manager.Create(ID{Topic: "other"}, config)
	require.NoError(t, err)
	require.NoError(t, f.AssignEpochStartOffset(1, 0))
	f.fill(3)
	require.Empty(t, syncs)
	f.fill(1)
	f.clock.Add(900)
	f.fill(1)
	f.clock.Add(100)
	f.fill(1)
	require.Equal(t, []int64{0, 3, 5}, f.bases())
	require.EqualValues(t, 6*filledSize, f.Size())
	require.Equal(t, []memfs.Op{memfs.SyncDir}, syncs)
}

// This test measures the whole process, so it does not run in parallel.
func TestAppendingAndReadingAtTheTailCostOneWriteAndNoAllocation(t *testing.T) {
	config := plain(0)
	config.IndexIntervalBytes = 4096
	b, sequence := produced(1, 0, 0, 1), int32(0)
	round := func(f *fixture) {
		b.SetProducer(1, 0, sequence)
		sequence++
		appended, _ := f.Append(b, 0)
		slice, _ := f.Read(appended.BaseOffset, appended.EndOffset, 1<<20, true)
		if slice.Release(); slice.Len() != len(b) {
			t.Fatalf("read %d bytes", slice.Len())
		}
	}
	f := newFixture(t, config)
	round(f)
	var ops []memfs.Op
	f.memory().SetHook(func(op memfs.Op, _ string) error {
		ops = append(ops, op)
		return nil
	})
	round(f)
	require.NoError(t, f.Flush())
	ops = nil
	round(f)
	require.NoError(t, f.Flush())
	require.Equal(t, []memfs.Op{memfs.Write, memfs.Sync}, ops)

	f = newFixture(t, config, onDisk(t))
	defer f.stop()
	require.Zero(t, testing.AllocsPerRun(2000, func() { round(f) }))
}

func TestFlushMessages(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	f.config.FlushMessages = 3
	require.NoError(t, f.Configure(f.config))
	for appended := 1; appended <= 5; appended++ {
		f.fill(1)
		require.Equal(t, appended == 3, f.FlushDue())
		if f.FlushDue() {
			require.Zero(t, f.FlushedOffset(), "the append itself does not flush")
			require.NoError(t, FlushAll([]*Log{f.Log}))
		}
	}
	f.crash()
	require.EqualValues(t, 3, f.LogEndOffset())
	require.False(t, f.FlushedAllAcknowledged())

	f.fill(1)
	f.config.FlushMessages = 1
	require.NoError(t, f.Configure(f.config))
	f.config.FlushMessages = 0 // in force after the next crash
	f.crash()
	require.EqualValues(t, 4, f.LogEndOffset())
	require.True(t, f.FlushedAllAcknowledged())
	f.crash()
	require.False(t, f.FlushedAllAcknowledged())
}

func TestACheckpointThatAKilledProcessLeftUnsyncedIsMadeDurable(t *testing.T) {
	t.Parallel()
	for name, promise := range map[string]func(*fixture){
		"by a flush":      func(f *fixture) { f.fill(1); require.NoError(t, f.Flush()) },
		"by a clean stop": (*fixture).stop,
	} {
		f := newFixture(t, plain(0))
		f.fill(1)
		require.NoError(t, f.Flush())
		require.NoError(t, f.AssignEpochStartOffset(1, 1))
		f.fill(1)
		disk, killed := f.memory(), (*memfs.FS)(nil)
		disk.SetHook(func(op memfs.Op, _ string) error {
			if op == memfs.SyncDir {
				killed = disk.Kill()
			}
			return nil
		})
		require.NoError(t, f.Flush())

		f.openOn(killed)
		promise(f)
		end := f.LogEndOffset()
		f.crash()
		assert.Equal(t, end, f.LogEndOffset(), name)
	}
}

func TestAGapThatWasTruncatedAwayNeedsNoFlush(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(0))
	require.NoError(t, f.AppendReplicated(stamped(100, 0, 1)))
	require.NoError(t, f.TruncateTo(0))
	require.NoError(t, f.AppendReplicated(stamped(0, 0, 1)))
	require.False(t, f.GapUnflushed())
}

func TestATailThatAKilledProcessCutOffDoesNotReturnToARolledSegment(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(1<<20))
	f.fill(2)
	f.restart()
	path := f.file(0, segment.LogSuffix)
	size, err := f.options.FS.Size(path)
	require.NoError(t, err)
	f.crash()
	killed := f.memory().Kill()
	require.NoError(t, vfs.With(killed, path, vfs.Existing, func(file vfs.File) error {
		_, err := file.WriteAt([]byte("a torn tail"), size)
		return errors.Join(err, file.Sync(), file.Truncate(size))
	}))

	f.openOn(killed)
	require.NoError(t, f.update((*localLog).roll))
	after, err := f.memory().CutPower(rand.New(rand.NewPCG(0, 0)), 0).Size(path)
	require.NoError(t, err)
	require.Equal(t, size, after)
}

func TestALogThatIsTruncatedToNothingForgetsWhatWasCleanedBeyondItsEnd(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	f.fill(9)
	require.NoError(t, f.RaiseCleanedOffset(5))
	require.NoError(t, f.TruncateTo(0))
	f.crash()
	require.EqualValues(t, none, f.CleanedOffset())
}
