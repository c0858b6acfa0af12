package storage

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// addLogs makes logs that each hold one flushed record.
func (f *fixture) addLogs(count int32) (logs []*Log) {
	for partition := range count {
		l, err := f.manager.Create(ID{TopicID: [16]byte{2}, Topic: "many", Partition: partition}, f.config)
		require.NoError(f.t, err)
		_, err = l.Append(f.keyed("key", fmt.Sprint(partition)), 0)
		require.NoError(f.t, err)
		require.NoError(f.t, l.Flush())
		logs = append(logs, l)
	}
	f.awaitJournals()
	return logs
}

// requireAddedLogs opens what a power cut would leave, and checks the logs of addLogs.
func (f *fixture) requireAddedLogs(count int, epoch int32) {
	options := f.options
	options.FS = f.loseUnsynced()
	manager, err := Open(options)
	require.NoError(f.t, err)
	require.Len(f.t, manager.Logs(), count+1)
	for _, l := range manager.Logs()[:count] {
		batches, err := fetchFrom(l, 0)
		require.NoError(f.t, err)
		require.Equal(f.t, []record{{0, epochMs, 0, "key", fmt.Sprint(l.ID().Partition)}}, recordsOf(f.t, 0, batches...))
		require.Equal(f.t, epoch, l.LatestEpoch())
		require.True(f.t, l.FlushedAllAcknowledged())
	}
}

func (f *fixture) countOps(counts func(op memfs.Op, path string) bool) *atomic.Int32 {
	count := new(atomic.Int32)
	f.memory().SetHook(func(op memfs.Op, path string) error {
		if counts(op, path) {
			count.Add(1)
		}
		return nil
	})
	return count
}

// endlessJournal is a journal that never asks a log of these tests for a checkpoint.
func endlessJournal(o *Options) {
	roomyJournal(o)
	o.journalLimits.FileBytes, o.journalLimits.BacklogBytes = 4<<20, 1<<30
}

func inBulkFrom(logs int) func(*Options) { return func(o *Options) { o.bulkLogs = logs } }

func TestManyLogsShareTheirSyncsWhenTheyClose(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(1<<20), endlessJournal, inBulkFrom(100))
	f.addLogs(200)
	syncs := f.countOps(func(op memfs.Op, _ string) bool { return op == memfs.Sync || op == memfs.SyncDir })
	f.stop()
	require.Less(t, syncs.Load(), int32(20))
	f.requireAddedLogs(200, 0)
}

func TestAFailedSyncOfTheFileSystemFailsTheDirectoryAndLosesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(1<<20), endlessJournal, inBulkFrom(10))
	logs := f.addLogs(20)
	f.memory().SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Sync && path == "/data" {
			return syscall.EIO
		}
		return nil
	})
	f.LogDir().checkpointInBulk(logs)
	require.ErrorContains(t, f.LogDir().Failure(), "sync /data: input/output error")
	f.requireAddedLogs(20, 0)
}

func TestChangesOfLeaderTouchNoFileOfAnIdleLogAndOutliveTheJournalsReuse(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(1<<20), withJournal, func(o *Options) { o.journalLimits.BacklogBytes = 8 << 10 })
	logs := f.addLogs(20)
	for _, l := range logs {
		require.NoError(t, l.checkpoint())
	}
	touched := f.countOps(func(_ memfs.Op, path string) bool { return strings.Contains(path, "many-") })
	for epoch := range int32(3) {
		for _, l := range logs {
			require.NoError(t, l.AssignEpochStartOffset(epoch+1, 1))
			require.NoError(t, l.Flush())
			f.awaitJournals()
		}
		for range 50 { // Each flush takes a block, so this goes through the journal's files several times.
			f.fillAndFlush(1)
			f.awaitJournals()
		}
	}
	require.Zero(t, touched.Load())
	f.requireAddedLogs(20, 3)
}

func TestQuietLogsAreCheckpointedLateAndFewAtATime(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(1<<20), endlessJournal)
	f.addLogs(100)
	c := f.LogDir().checkpointer
	saved := f.countOps(func(op memfs.Op, path string) bool {
		return op == memfs.Rename && strings.Contains(path, "many-") && strings.HasPrefix(filepath.Base(path), stateFile)
	})
	for elapsed := time.Duration(0); elapsed < smallCheckpointAfter+2*idleAfter; elapsed += checkpointerInterval {
		before := saved.Load()
		f.runCheckpointerFor(checkpointerInterval)
		require.LessOrEqual(t, saved.Load()-before, int32(maxQuietPerRound))
		if elapsed > 2*idleAfter && elapsed < smallCheckpointAfter-idleAfter {
			require.Empty(t, c.watched)
			require.Zero(t, saved.Load())
		}
	}
	require.EqualValues(t, 100, saved.Load())
}

func TestAJournalThatRunsOutOfRoomWhileItRenewsEpochsGoesOnAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(1<<20), withJournal)
	logs := f.addLogs(20)
	for epoch := range int32(10) {
		for _, l := range logs {
			require.NoError(t, l.checkpoint())
			require.NoError(t, l.AssignEpochStartOffset(epoch+1, 1))
		}
		f.fillAndFlush(50) // Nothing calls Tick here, so a wait for that would never end.
	}
	require.NoError(t, FlushAll(logs))
	f.requireAddedLogs(20, 10)
}

// otherDevice has the logs of addLogs on another file system.
type otherDevice struct{ *memfs.FS }

func (otherDevice) Device(path string) (uint64, error) {
	return uint64(strings.Count(path, "many-")), nil
}

func TestALogOnAnotherFileSystemSyncsItsOwnFiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(1<<20), endlessJournal, inBulkFrom(1), func(o *Options) { o.FS = otherDevice{memfs.New(1 << 40)} })
	logs := f.addLogs(1)
	f.fillAndFlush(1)
	f.LogDir().checkpointInBulk(append(logs, f.Log))
	require.False(t, f.local.stream.Load().NeedsCheckpoint())
	require.True(t, logs[0].local.stream.Load().NeedsCheckpoint())
}

func TestAnAppendDuringASyncOfTheFileSystemIsStillReadBackAfterAClose(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(1<<20), endlessJournal, inBulkFrom(1))
	f.fillAndFlush(1)
	size := f.Size()
	entered, release := f.holdSyncs(func(path string) bool { return path == "/data" })
	var checkpointing sync.WaitGroup
	checkpointing.Go(func() { f.LogDir().checkpointInBulk([]*Log{f.Log}) })
	<-entered
	f.fillAndFlush(1)
	release()
	checkpointing.Wait()
	f.manager.files.CloseAll()
	f.flip(f.file(0, segment.LogSuffix), int(size)+40)
	require.ErrorContains(t, f.checkpoint(), "a write did not reach the disk")
}

func TestTheFlushNoteOfAQuietLogIsSyncedSoon(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(1<<20), endlessJournal)
	f.fill(1)
	require.NoError(t, f.checkpoint())
	f.fill(1)
	f.runCheckpointerFor(2 * idleAfter)
	syncs := f.countOps(func(op memfs.Op, path string) bool { return op == memfs.Sync && strings.HasSuffix(path, flushFile) })
	require.NoError(t, f.Flush())
	f.runCheckpointerFor(2 * writebackAfter)
	require.NotZero(t, syncs.Load())
}

func (f *fixture) runCheckpointerFor(length time.Duration) {
	for range length / checkpointerInterval {
		f.clock.Add(checkpointerInterval.Milliseconds())
		f.LogDir().checkpointer.round()
		f.LogDir().checkpointer.tasks.Wait()
	}
}
