package storage

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// withUnsyncedBytes returns a log with a little over 8 MiB to sync, in two segments.
func withUnsyncedBytes(t *testing.T) *fixture {
	f := newFixture(t, plain(5<<20))
	for range 16 {
		f.put("key", strings.Repeat("v", 512<<10))
	}
	return f
}

func TestACheckpointThatNobodyWaitsForWritesBackInPacedSteps(t *testing.T) {
	t.Parallel()
	for _, urgentAfter := range []int{3, 100} {
		synctest.Test(t, func(t *testing.T) {
			f, began, steps := withUnsyncedBytes(t), time.Now(), 0
			f.memory().SetHook(func(op memfs.Op, _ string) error {
				if op == memfs.WriteBack {
					steps++
				}
				return nil
			})
			require.NoError(t, f.pacedCheckpoint(func() bool { return steps >= urgentAfter }))
			require.EqualValues(t, 16, f.FlushedOffset())
			require.Equal(t, min(urgentAfter, 10), steps)
			require.InDelta(t, float64(min(urgentAfter, 8)-1)*writebackStepBytes/minWritebackRate, time.Since(began).Seconds(), 0.001)
			f.stop()
		})
	}
}

func TestABusyLogIsWrittenBackLongBeforeItsCheckpoint(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, plain(0), func(o *Options) { o.now = time.Now })
		f.start(t)
		var steps atomic.Int32
		f.memory().SetHook(func(op memfs.Op, _ string) error {
			if op == memfs.WriteBack {
				steps.Add(1)
			}
			return nil
		})
		for range 14 {
			f.put("key", strings.Repeat("v", 100<<10))
			time.Sleep(time.Second)
		}
		require.EqualValues(t, 2, steps.Load())
		require.Zero(t, f.FlushedOffset())
	})
}

func TestAFailedWritebackFailsTheDirectory(t *testing.T) {
	t.Parallel()
	f := withUnsyncedBytes(t)
	f.memory().SetHook(func(op memfs.Op, _ string) error {
		if op == memfs.WriteBack {
			return syscall.EIO
		}
		return nil
	})
	require.ErrorIs(t, f.pacedCheckpoint(func() bool { return false }), kerr.KafkaStorageError)
	require.ErrorIs(t, f.Flush(), kerr.KafkaStorageError, "a sync would not report the failure again")
	require.Zero(t, f.FlushedOffset())
	require.Error(t, f.manager.Close(0))
}
