package storage

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// gate holds up one kind of file operation, as a stalled disk would.
type gate struct {
	arrivals atomic.Int32
	open     func()
}

// block holds up op on the paths that start with prefix, until the gate is opened.
func (f *fixture) block(op memfs.Op, prefix string) *gate {
	opened := make(chan struct{})
	g := &gate{open: sync.OnceFunc(func() { close(opened) })}
	f.memory().SetHook(func(at memfs.Op, path string) error {
		if at == op && strings.HasPrefix(path, prefix) {
			g.arrivals.Add(1)
			<-opened
		}
		return nil
	})
	return g
}

// sibling returns a fixture for a new log of the same manager.
func (f *fixture) sibling(partition int32) *fixture {
	l, err := f.manager.Create(ID{Topic: "other", Partition: partition}, f.config)
	require.NoError(f.t, err)
	return &fixture{Log: l, manager: f.manager, t: f.t, options: f.options, config: f.config, clock: f.clock}
}

// afterPowerCut returns a fixture for what the log would be if all that is unsynced were lost now.
func (f *fixture) afterPowerCut() *fixture {
	survivor := &fixture{t: f.t, options: f.options, config: f.config}
	survivor.openOn(f.memory().CutPower(rand.New(rand.NewPCG(0, 0)), 0))
	return survivor
}

func bubbleClock(o *Options) { o.now = time.Now }

func TestTheSyncQueueIsBoundedAndBelongsToOneDirectory(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, plain(0), twoDirs)
		byDir := map[string][]*Log{}
		for partition := range int32(4 * syncWorkers) {
			other := f.sibling(partition)
			other.fill(1)
			byDir[other.LogDir().path] = append(byDir[other.LogDir().path], other.Log)
		}
		stalled := f.block(memfs.Sync, "/a/")
		defer stalled.open()
		var flushed atomic.Int32
		for _, l := range byDir["/a/data"] {
			l.RequestFlush(func(err error) {
				assert.NoError(t, err)
				assert.EqualValues(t, 1, l.FlushedOffset())
				flushed.Add(1)
			})
		}
		synctest.Wait()
		require.EqualValues(t, syncWorkers, stalled.arrivals.Load())
		require.NoError(t, FlushAll(byDir["/b/data"]))
		require.Zero(t, flushed.Load())
		stalled.open()
		synctest.Wait()
		require.EqualValues(t, len(byDir["/a/data"]), flushed.Load())

		f.stop()
		require.ErrorIs(t, FlushAll([]*Log{f.Log}), errClosed)
	})
}

func TestAFlushStaysDueUntilItCoversTheAppendThatMadeItDue(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		config := plain(0)
		config.FlushMessages = 3
		f := newFixture(t, config)
		stalled := f.block(memfs.Sync, "/")
		defer stalled.open()
		f.fill(2)
		f.RequestFlush(nil)
		synctest.Wait()
		require.NoError(t, f.AppendReplicated(stamped(2, 0, 1)))
		stalled.open()
		synctest.Wait()
		require.EqualValues(t, 2, f.FlushedOffset())
		require.True(t, f.FlushDue())
		require.NoError(t, f.TruncateTo(2))
		require.False(t, f.FlushDue())
	})
}

// Loading cuts off the batches of an epoch that it does not know, so syncing them is not enough.
func TestAFlushStaysDueUntilTheLeaderEpochIsDurableToo(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		config := plain(0)
		config.FlushMessages = 2
		f := newFixture(t, config)
		f.fill(1)
		require.NoError(t, f.Flush())
		require.NoError(t, f.AssignEpochStartOffset(1, 1))
		f.fill(2)

		stalled := f.block(memfs.Sync, f.path(stateFile))
		defer stalled.open()
		f.RequestFlush(nil)
		synctest.Wait()
		require.EqualValues(t, 1, stalled.arrivals.Load())
		crashed := f.memory().CutPower(rand.New(rand.NewPCG(0, 0)), 0)
		due, flushed := f.FlushDue(), f.FlushedOffset()
		stalled.open()
		synctest.Wait()
		require.False(t, f.FlushDue())

		f.openOn(crashed)
		require.EqualValues(t, 1, f.LogEndOffset())
		require.EqualValues(t, 1, flushed)
		require.True(t, due)
	})
}

func TestTheLogStartOffsetMovesOnlyOnceItIsDurable(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f, _ := threeSegments(t)
		require.NoError(t, f.checkpoint())
		f.AdvanceHighWatermark(20)
		require.ErrorIs(t, f.DeleteBeforeAsync(21, nil), kerr.OffsetOutOfRange)

		stalled := f.block(memfs.Sync, f.path(stateFile))
		defer stalled.open()
		results := make(chan error, 2)
		for _, offset := range []int64{12, 15} {
			require.NoError(t, f.DeleteBeforeAsync(offset, func(err error) { results <- err }))
			synctest.Wait()
		}
		f.fill(1)
		require.Empty(t, results)
		require.Len(t, f.batches(), 26)
		require.Len(t, f.afterPowerCut().batches(), 25)

		stalled.open()
		require.NoError(t, errors.Join(<-results, <-results))
		require.Equal(t, [2]int64{15, 15}, [2]int64{f.LogStartOffset(), f.afterPowerCut().LogStartOffset()})
		require.NotContains(t, f.names(f.Dir()), segment.Name(0, segment.LogSuffix))
	})
}

func TestATruncationCancelsAQueuedDeletionOfTheOffsetsThatItFrees(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f, _ := threeSegments(t)
		stalled := f.block(memfs.Sync, "/data/other")
		defer stalled.open()
		for partition := range int32(checkpointWorkers) {
			f.LogDir().checkpointer.tasks.SubmitIfAbsent(checkpointTask{f.sibling(partition).Log, taskCheckpoint})
		}
		result := make(chan error, 1)
		f.AdvanceHighWatermark(20)
		require.NoError(t, f.DeleteBeforeAsync(20, func(err error) { result <- err }))
		require.NoError(t, f.TruncateTo(5))
		f.fill(20)
		f.AdvanceHighWatermark(25)

		stalled.open()
		require.ErrorIs(t, <-result, kerr.NotLeaderForPartition)
		require.EqualValues(t, 5, f.LogStartOffset())
	})
}

func TestALogThatWaitsForTheDiskHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		op     memfs.Op
		prefix string
		stall  func(*fixture) error
	}{
		"creation": {memfs.Mkdir, "/data/new", func(f *fixture) error { _, err := f.manager.Create(ID{Topic: "new"}, f.config); return err }},
		"epoch":    {memfs.Write, "/data/orders", func(f *fixture) error { return f.AssignEpochStartOffset(1, 0) }},
		"append":   {memfs.Write, "/data/orders", func(f *fixture) error { return f.AppendReplicated(stamped(0, 0, 1)) }},
		"restart":  {memfs.Sync, "/data/orders", func(f *fixture) error { return f.TruncateFullyAndStartAt(7, nil) }},
		"deletion": {memfs.Rename, "/data/orders", func(f *fixture) error { return f.manager.Delete(f.Log) }},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, plain(0), bubbleClock)
			f.start(t)
			stalled := f.block(c.op, c.prefix)
			defer stalled.open()
			result := make(chan error, 1)
			go func() { result <- c.stall(f) }()
			synctest.Wait()
			require.EqualValues(t, 1, stalled.arrivals.Load(), name)

			config := plain(0)
			config.FlushMs = 50
			other := f.sibling(0)
			require.NoError(t, other.Configure(config), name)
			require.NoError(t, other.AssignEpochStartOffset(1, 0), name)
			other.fill(2)
			time.Sleep(51 * time.Millisecond)
			require.EqualValues(t, 2, other.FlushedOffset(), "%s: the checkpointer goes on", name)
			require.NoError(t, other.commitAndDeleteBefore(1), name)
			require.Contains(t, f.manager.Logs(), other.Log, name)
			require.NoError(t, f.manager.Delete(other.Log), name)
			stalled.open()
			require.NoError(t, <-result, name)
		})
	}
}

func TestStartHoldsNoSharedLockWhileItSyncs(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, plain(0))
		stalled := f.block(memfs.SyncDir, "/data")
		defer stalled.open()
		go func() { assert.NoError(t, f.manager.Start()) }()
		synctest.Wait()
		f.sibling(0)
		require.Len(t, f.manager.Logs(), 2)
		stalled.open()
		f.stop()
	})
}

func TestEachDirectoryHasItsOwnRetentionAndDeletion(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		config := plain(filledSize)
		config.Delete, config.RetentionBytes = true, filledSize
		a := newFixture(t, config, twoDirs, func(o *Options) { o.RetentionCheckInterval = time.Second })
		b, deletedInA, deletedInB := a.sibling(0), a.sibling(1), a.sibling(2)
		for _, f := range []*fixture{a, b} {
			f.fill(3)
			f.AdvanceHighWatermark(3)
			require.NoError(t, f.checkpoint())
		}
		a.start(t)
		stalled := a.block(memfs.Remove, "/a/")
		defer stalled.open()
		require.NoError(t, a.manager.Delete(deletedInA.Log, deletedInB.Log))
		time.Sleep(2 * time.Second)
		require.EqualValues(t, 2, stalled.arrivals.Load())
		require.EqualValues(t, 2, b.LogStartOffset())
		require.Equal(t, []string{"other-0"}, a.names("/b/data"))
	})
}

func TestTheDirectoriesShareTheScrubRate(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		a := newFixture(t, plain(0), twoDirs, func(o *Options) { o.ScrubBytesPerSecond = 100 << 10 })
		for _, f := range []*fixture{a, a.sibling(0)} {
			for range 100 {
				f.put("key", strings.Repeat("v", 10<<10))
			}
			f.flip(f.file(0, segment.LogSuffix), int(f.Size())-1)
		}
		a.start(t)
		time.Sleep(15 * time.Second) // One log alone would take 10 s.
		require.Zero(t, a.corruptions.Load())
		time.Sleep(10 * time.Second)
		require.EqualValues(t, 2, a.corruptions.Load())
	})
}

func TestAFailureIsRecordedOnItsDirectoryAndReportedWithoutLocks(t *testing.T) {
	t.Parallel()
	var f *fixture
	failed := make(chan *LogDir, 2)
	f = newFixture(t, plain(0), twoDirs, func(o *Options) {
		o.OnFailure = func(d *LogDir, err error) {
			assert.ErrorIs(t, err, syscall.EIO)
			assert.ErrorContains(t, err, "the log directory /a/data has failed")
			for _, l := range f.manager.Logs() {
				l.lockAll()()
			}
			failed <- d
		}
	})
	other := f.sibling(0)
	f.start(t)
	f.memory().SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Write && strings.HasPrefix(path, "/a/") {
			return syscall.EIO
		}
		return nil
	})
	f.refuses(f.keyed("a", "b"), kerr.KafkaStorageError)
	require.Same(t, f.LogDir(), <-failed)
	require.ErrorIs(t, f.LogDir().Failure(), kerr.KafkaStorageError)
	require.NoError(t, other.LogDir().Failure())
	other.fill(1)

	require.NoError(t, f.manager.Close(5), "the failure has been reported, and the other directory stops cleanly")
	require.Empty(t, failed)
	require.Contains(t, f.names("/b/data"), cleanShutdownFile)
	require.NotContains(t, f.names("/a/data"), cleanShutdownFile)
}

func TestCorruptionIsReportedWithoutLocks(t *testing.T) {
	t.Parallel()
	for name, find := range map[string]func(*fixture) error{
		"read":       func(f *fixture) error { return f.VerifyFrom(0, func() bool { return true }) },
		"truncation": func(f *fixture) error { return f.TruncateTo(14) },
		"compaction": func(f *fixture) error { _, err := compactLog(f.Log, unthrottled); return err },
	} {
		reported := false
		f, _ := threeSegments(t, func(o *Options) {
			o.OnCorruption = func(l *Log) {
				l.lockAll()()
				reported = true
			}
		})
		f.AdvanceHighWatermark(25)
		f.flip(f.file(10, segment.LogSuffix), 3*filledSize+80)
		require.ErrorIs(t, find(f), kerr.CorruptMessage, name)
		require.True(t, reported, name)
	}
}

func TestTryReadTailNeverWaits(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f, _ := threeSegments(t)
		tryAt := func(offset int64) int {
			slice, ok := f.TryReadTail(offset, f.LogEndOffset(), 1)
			defer slice.Release()
			if !ok {
				return -1
			}
			return slice.Len()
		}
		require.Equal(t, []int{-1, filledSize, 0, -1}, []int{tryAt(3), tryAt(22), tryAt(25), tryAt(26)})
		stalled := f.block(memfs.Write, "/")
		defer stalled.open()
		go f.fill(1)
		synctest.Wait()
		require.Equal(t, -1, tryAt(22))
	})
}
