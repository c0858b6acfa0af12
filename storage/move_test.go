package storage

import (
	"math"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func threeDirs(o *Options) { o.Dirs = []string{"/a", "/b", "/c"} }

// newMoveFixture has its log in /a, and moves at the given rate.
func newMoveFixture(t *testing.T, config Config, bytesPerSecond int64, adjust ...func(*Options)) *fixture {
	f := newFixture(t, config, append(adjust, threeDirs)...)
	f.start(t)
	f.manager.SetMoveRate(bytesPerSecond)
	return f
}

func (f *fixture) dir(path string) *LogDir {
	d, err := f.manager.FindDir(path)
	require.NoError(f.t, err)
	return d
}

func (f *fixture) startMove(t *testing.T, path string) {
	require.NoError(t, f.manager.Move(t.Context(), f.Log, f.dir(path)))
}

func (f *fixture) awaitMove() {
	if mv, _ := f.manager.mover.find(f.Log); mv != nil {
		<-mv.done
	}
}

func (f *fixture) moveTo(t *testing.T, path string) {
	f.startMove(t, path)
	f.awaitMove()
	require.Equal(t, path, f.LogDir().Path())
}

// logDirsIn lists the logs, the future logs and the deleted logs in a log directory.
func (f *fixture) logDirsIn(dir string) (names []string) {
	for _, name := range f.names(dir) {
		if strings.HasPrefix(name, testID.Topic) {
			names = append(names, name)
		}
	}
	return names
}

func TestAMovedLogKeepsAllItsState(t *testing.T) {
	t.Parallel()
	f := newMoveFixture(t, compacted(400), math.MaxInt64)
	f.fill(6)
	f.put("0001", "")
	require.NoError(t, f.AssignEpochStartOffset(4, f.LogEndOffset()))
	f.putInTxn(1, "aborted", "x")
	f.endTxn(1, false)
	f.fill(6)
	require.NoError(t, f.commitAndDeleteBefore(1))
	require.NoError(t, f.RaiseCleanedOffset(3))
	f.putInTxn(2, "open", "x")
	require.NoError(t, f.AssignEpochStartOffset(7, f.LogEndOffset()))
	f.AdvanceHighWatermark(f.LogEndOffset())
	f.local.corruption.offset.Store(12)
	require.NoError(t, f.checkpoint())
	saved, err := f.local.files.readCheckpoint()
	require.NoError(t, err)
	committed, lastStable := f.committedRecords(1, 100), f.LastStableOffset()
	inFlight, err := f.Read(1, 2, 1000, true)
	require.NoError(t, err)
	defer inFlight.Release()
	givenUp := segment.Name(2, segment.CorruptSuffix(0))
	require.NoError(t, vfs.WriteFile(f.options.FS, f.path(givenUp), []byte("bytes")))

	f.clock.Add(time.Hour.Milliseconds())
	f.moveTo(t, "/b")
	require.Eventually(t, func() bool { return len(f.logDirsIn("/a")) == 0 }, patient, poll)
	kept, err := vfs.ReadFile(f.options.FS, f.path(givenUp))
	require.NoError(t, err)
	require.Equal(t, "bytes", string(kept))
	require.NoError(t, inFlight.ReadInto(make([]byte, inFlight.Len())))
	for range 2 {
		require.Equal(t, "/b/orders-3", f.Dir())
		require.NoError(t, f.checkpoint())
		moved, err := f.local.files.readCheckpoint()
		require.NoError(t, err)
		saved.MovedAt = f.clock.Load()
		require.Equal(t, saved, moved)
		require.Equal(t, committed, f.committedRecords(1, 100))
		require.Equal(t, lastStable, f.LastStableOffset())
		f.restart()
	}
	f.stop()
}

func TestMovesCanBeCancelledRetargetedAndThrottled(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newMoveFixture(t, plain(1000), 100)
		f.fill(100)
		want := f.contents()
		f.startMove(t, "/b")
		time.Sleep(30 * time.Second)
		f.startMove(t, "/b") // This changes nothing.
		futures := f.manager.FutureLogs()
		require.Len(t, futures, 1)
		require.Equal(t, f.dir("/b"), futures[0].LogDir)
		require.InDelta(t, 2800, futures[0].Size, 200)
		require.EqualValues(t, 80, futures[0].OffsetLag)

		f.manager.Cordon([]string{"/c/"})
		require.ErrorIs(t, f.manager.Move(t.Context(), f.Log, f.dir("/c")), kerr.InvalidReplicaAssignment)
		require.Equal(t, futures, f.manager.FutureLogs())
		f.manager.Cordon([]string{"/a"})
		f.startMove(t, "/c")
		synctest.Wait()
		require.Empty(t, f.logDirsIn("/b"))
		require.Len(t, f.logDirsIn("/c"), 1)
		f.startMove(t, "/a")
		synctest.Wait()
		require.Empty(t, f.logDirsIn("/c"))
		require.Empty(t, f.manager.FutureLogs())

		f.startMove(t, "/c")
		f.manager.SetMoveRate(1 << 20)
		time.Sleep(time.Second)
		require.Equal(t, "/c/orders-3", f.Dir())
		require.Equal(t, want, f.contents())

		f.manager.SetMoveRate(1)
		f.startMove(t, "/b")
		require.NoError(t, f.manager.Delete(f.Log))
		time.Sleep(2 * time.Second)
		require.Empty(t, append(f.logDirsIn("/b"), f.logDirsIn("/c")...))
	})
}

func TestARestartTakesUpAMoveAgain(t *testing.T) {
	t.Parallel()
	f := newMoveFixture(t, plain(1000), 1)
	f.fill(30)
	f.startMove(t, "/b")
	f.restart()
	require.NoError(t, f.TruncateTo(5))
	f.put("after", "the restart")
	want := f.contents()
	f.start(t)
	require.Len(t, f.manager.FutureLogs(), 1)
	f.manager.SetMoveRate(math.MaxInt64)
	f.awaitMove()
	require.Equal(t, "/b/orders-3", f.Dir())
	require.Equal(t, want, f.contents())
}

func TestCompactionGoesOnDuringAndAfterAMove(t *testing.T) {
	t.Parallel()
	f := newMoveFixture(t, compacted(200), math.MaxInt64)
	for range 10 {
		f.put("key", "value")
	}
	f.AdvanceHighWatermark(10)
	// The log leaves and comes back to the same path while a round is writing its cleaned segment.
	moved := false
	_, err := compactLog(f.Log, func(int) error {
		if !moved && strings.Contains(strings.Join(f.names(f.Dir()), " "), segment.CleanedExtension) {
			moved = true
			f.moveTo(t, "/b")
			f.moveTo(t, "/a")
		}
		return nil
	})
	require.True(t, moved)
	require.Error(t, err)
	require.NoError(t, f.LogDir().Failure())
	f.rollAndCompact()
	require.Equal(t, []string{"9:key=value"}, f.contents())
}

// separateDisk gives one directory a file system of its own, as far as its free space goes.
type separateDisk struct {
	vfs.FS
	dir    string
	usable *atomic.Int64
}

func (d separateDisk) Space(dir string) (vfs.Space, error) {
	if dir == d.dir {
		return vfs.Space{Total: 1 << 30, Usable: d.usable.Load()}, nil
	}
	return d.FS.Space(dir)
}

func TestAMoveNeverFillsItsTarget(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const reserve = 1 << 20
		usable := new(atomic.Int64)
		usable.Store(reserve * 5 / 4)
		f := newMoveFixture(t, plain(1000), 100, func(o *Options) { o.FS, o.DiskReserveBytes = separateDisk{o.FS, "/b", usable}, reserve })
		f.fill(100)
		err := f.manager.Move(t.Context(), f.Log, f.dir("/b"))
		require.ErrorIs(t, err, kerr.KafkaStorageError)
		require.ErrorContains(t, err, "/b has no room")

		usable.Store(2 * reserve)
		f.startMove(t, "/b")
		time.Sleep(10 * time.Second)
		usable.Store(reserve * 9 / 8)
		time.Sleep(10 * time.Second)
		require.Empty(t, f.manager.FutureLogs())
		require.Empty(t, f.logDirsIn("/b"))
		require.Equal(t, DirOnline, f.dir("/b").Status().State)
		require.Len(t, f.contents(), 100)
	})
}

func TestAHungTargetEndsThePause(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, plain(1000), threeDirs)
		f.fill(3)
		thaw := make(chan struct{})
		f.memory().SetHook(func(_ memfs.Op, path string) error {
			if strings.HasPrefix(path, "/b/") && strings.Contains(path, stateFile) {
				<-thaw
			}
			return nil
		})
		f.manager.SetMoveRate(math.MaxInt64)
		f.startMove(t, "/b")
		time.Sleep(2 * firstSwapTimeout)
		f.fill(1)
		require.Equal(t, "/a/orders-3", f.Dir())
		close(thaw)
		f.awaitMove()
		require.Equal(t, "/b/orders-3", f.Dir())
		require.Len(t, f.contents(), 4)
		f.stop()
	})
}

func TestAMoveLeavesOtherPeoplesFilesAlone(t *testing.T) {
	t.Parallel()
	f := newMoveFixture(t, plain(1000), math.MaxInt64)
	f.fill(3)
	require.NoError(t, vfs.EnsureDir(f.options.FS, "/b/orders-3"))
	require.NoError(t, vfs.WriteFile(f.options.FS, "/b/orders-3/notes", nil))
	require.NoError(t, vfs.WriteFile(f.options.FS, "/a/orders-3/notes", nil))
	f.moveTo(t, "/b")
	require.Eventually(t, func() bool { return len(f.names("/a/orders-3")) == 1 }, patient, poll)
	f.restart()
	require.Equal(t, "/b/__partitions/orders-3", f.Dir())
	require.Len(t, f.contents(), 3)
	require.Equal(t, [][]string{{"notes"}, {"notes"}}, [][]string{f.names("/a/orders-3"), f.names("/b/orders-3")})
	f.stop()
}

func TestALogWithTheLongestNameMoves(t *testing.T) {
	t.Parallel()
	f := newMoveFixture(t, plain(1000), 1)
	f.memory().SetLimits(memfs.Limits{NameBytes: 255})
	require.NoError(t, f.manager.Delete(f.Log))
	var err error
	f.Log, err = f.manager.Create(ID{TopicID: [16]byte{2}, Topic: strings.Repeat("t", 249), Partition: 99999}, f.config)
	require.NoError(t, err)
	f.fill(3)
	f.startMove(t, "/c")
	f.restart()
	f.start(t)
	f.manager.SetMoveRate(math.MaxInt64)
	f.awaitMove()
	require.Equal(t, "/c", f.LogDir().Path())
}

func TestAnUnreadableSourceEndsOnlyTheMove(t *testing.T) {
	t.Parallel()
	f := newMoveFixture(t, plain(1000), math.MaxInt64)
	f.fill(3)
	require.NoError(t, f.checkpoint())
	f.memory().SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Read && strings.HasSuffix(path, segment.LogSuffix) {
			return syscall.EIO
		}
		return nil
	})
	f.startMove(t, "/b")
	f.awaitMove()
	f.memory().SetHook(nil)
	require.Equal(t, "/a/orders-3", f.Dir())
	require.Zero(t, f.failures.Load())
	require.Len(t, f.contents(), 3)
}

func TestNewLogsAvoidCordonedDirsAndGoToPreferredOnes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(1000), threeDirs)
	defer f.stop()
	create := func(partition int32) string {
		l, err := f.manager.Create(ID{TopicID: [16]byte{2}, Topic: "new", Partition: partition}, f.config)
		require.NoError(t, err)
		return l.LogDir().Path()
	}
	require.NoError(t, f.manager.PreferDir("new", 0, f.dir("/a")))
	require.NoError(t, f.manager.PreferDir("new", 1, f.dir("/b")))
	f.manager.Cordon([]string{"/b"})
	require.ErrorIs(t, f.manager.PreferDir("new", 2, f.dir("/b")), kerr.InvalidReplicaAssignment)
	require.Equal(t, []string{"/a", "/c", "/c", "/a"}, []string{create(0), create(1), create(2), create(3)})
	f.manager.FailDir("/a", syscall.EIO)
	f.manager.FailDir("/c", syscall.EIO)
	require.Equal(t, "/b", create(4))

	_, err := f.manager.FindDir("/a")
	require.ErrorIs(t, err, kerr.KafkaStorageError)
	_, err = f.manager.FindDir("b")
	require.ErrorIs(t, err, kerr.LogDirNotFound)
}
