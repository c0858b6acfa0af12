package storage

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func TestAnyFailedWriteOrSyncStopsAllWriting(t *testing.T) {
	t.Parallel()
	work := func(f *fixture) (flushed int64, err error) {
		put := func() error { _, err := f.Append(f.keyed("key", "value"), 1); return err }
		for _, step := range []func() error{
			func() error { return f.AssignEpochStartOffset(1, 0) }, put, put, put, f.Flush, put, put, put, put,
			func() error { return f.TruncateTo(5) }, put, f.checkpoint,
			func() error { return f.commitAndDeleteBefore(1) },
			func() error {
				f.AdvanceHighWatermark(f.LogEndOffset())
				_, err := compactLog(f.Log, unthrottled)
				return err
			}, put, f.Flush,
		} {
			if err := step(); err != nil {
				return flushed, err
			}
			flushed = f.FlushedOffset()
		}
		return flushed, nil
	}
	for victim := 0; ; victim++ {
		f := newFixture(t, compacted(2*filledSize))
		require.NoError(t, f.Flush())
		seen := 0
		f.memory().SetHook(func(op memfs.Op, _ string) error {
			if op == memfs.Open || op == memfs.Read || op == memfs.Space {
				return nil
			}
			if seen++; seen == victim+1 {
				return syscall.EIO
			}
			return nil
		})
		flushed, err := work(f)
		if seen <= victim {
			require.NoError(t, err)
			require.Greater(t, victim, 50)
			return
		}
		require.ErrorIs(t, err, kerr.KafkaStorageError, "operation %d", victim)
		f.refuses(f.keyed("a", "b"), kerr.KafkaStorageError)
		require.Error(t, f.Flush())
		require.Error(t, f.manager.Close(5))
		require.EqualValues(t, 1, f.failures.Load())

		f.openOn(f.memory().CutPower(rand.New(rand.NewPCG(uint64(victim), 0)), 0.5))
		f.requireIntact(f.batches())
		require.GreaterOrEqual(t, f.LogEndOffset(), flushed)
	}
}

// fillDisk appends until it is refused.
func fillDisk(t *testing.T, f *fixture) {
	b := f.keyed("key", strings.Repeat("v", 64<<10))
	for {
		if _, err := f.Append(b, 0); err != nil {
			require.ErrorIs(t, err, kerr.KafkaStorageError)
			require.ErrorContains(t, err, "nearly full")
			return
		}
	}
}

// requireAFullDiskIsSurvived expects a file system of 16 MiB.
func requireAFullDiskIsSurvived(t *testing.T, adjust func(*Options)) {
	f := newFixture(t, plain(1<<20), adjust)
	fillDisk(t, f)
	require.InDelta(t, 12<<20, f.Size(), 1<<20)
	require.ErrorContains(t, f.AppendReplicated(stamped(f.LogEndOffset(), 0, 100_000)), "nearly full")
	end := f.LogEndOffset()

	f.config.UsesReserve = true
	f.restart()
	require.Len(t, f.batches(), int(end))
	fillDisk(t, f)
	require.Greater(t, f.LogEndOffset(), end)
	f.config.UsesReserve = false
	f.restart()
	_, err := f.manager.Create(ID{Topic: "other"}, f.config)
	require.ErrorContains(t, err, "too little free space for another partition")

	f.config.Delete, f.config.RetentionBytes = true, 2<<20
	require.NoError(t, f.Configure(f.config))
	f.AdvanceHighWatermark(f.LogEndOffset())
	require.NoError(t, f.applyRetention())
	f.fill(1)
	fillDisk(t, f)

	f.start(t)
	require.NoError(t, f.manager.Delete(f.Log))
	require.Eventually(t, func() bool { return f.manager.Usage()[0].UsableBytes > 15<<20 }, patient, poll)
	require.NoError(t, f.manager.Close(1))
	require.Zero(t, f.failures.Load())
}

func TestAFullDiskInMemory(t *testing.T) {
	t.Parallel()
	requireAFullDiskIsSurvived(t, func(o *Options) { o.FS = memfs.New(16 << 20) })
}

func TestFreeSpaceIsMeasuredRarely(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	measured := 0
	f.memory().SetHook(func(op memfs.Op, _ string) error {
		if op == memfs.Space {
			measured++
		}
		return nil
	})
	f.fill(5000)
	require.Equal(t, 1, measured)
}

func TestCompactionWithoutRoomLeavesTheLogAsItWas(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(4<<20), func(o *Options) { o.FS = memfs.New(8 << 20) })
	for i := range 90 {
		f.put(fmt.Sprint(max(i, 1)), strings.Repeat("v", 64<<10))
	}
	f.AdvanceHighWatermark(f.LogEndOffset())
	_, err := compactLog(f.Log, unthrottled)
	require.ErrorContains(t, err, "nearly full")
	require.Len(t, f.batches(), 90)
	require.NotContains(t, strings.Join(f.names(f.Dir()), " "), segment.CleanedExtension)
	require.Zero(t, f.failures.Load())
}

func TestOpenFilesStayWithinTheLimitWhileEveryLogIsPinned(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0), func(o *Options) { o.maxOpenFiles = 8 })
	var slices []Slice
	for partition := range int32(100) {
		l, err := f.manager.Create(ID{Topic: "many", Partition: partition}, f.config)
		require.NoError(t, err)
		_, err = l.Append(stamped(0, 0, 1), 0)
		require.NoError(t, err)
		slice, err := l.Read(0, 1, 1000, true)
		require.NoError(t, err)
		slices = append(slices, slice)
	}
	for _, slice := range slices {
		require.NoError(t, slice.ReadInto(make([]byte, slice.Len())))
		require.LessOrEqual(t, f.memory().OpenFiles(), 8)
	}

	// When connections take the process's last descriptors, the idle files give way.
	var refused atomic.Bool
	f.memory().SetHook(func(op memfs.Op, _ string) error {
		if op == memfs.Open && f.memory().OpenFiles() > 0 {
			refused.Store(true)
			return syscall.EMFILE
		}
		return nil
	})
	f.fill(1)
	require.True(t, refused.Load())
}
