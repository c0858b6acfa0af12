package diskguard

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
)

func TestAutomaticReserve(t *testing.T) {
	t.Parallel()
	for total, want := range map[int64]int64{64 << 20: 16 << 20, 1 << 30: 64 << 20, 100 << 30: 1 << 30, 10 << 40: 4 << 30} {
		require.Equal(t, want, automaticReserve(total))
	}
}

type disk struct {
	vfs.FS
	usable int64
}

func (d *disk) Space(string) (vfs.Space, error) {
	return vfs.Space{Total: 64 << 20, Usable: d.usable}, nil
}

func TestBrokersThatShareASmallDiskNeverFillIt(t *testing.T) {
	t.Parallel()
	shared := &disk{usable: 64 << 20}
	var guards []*Guard
	for range 6 {
		guards = append(guards, New(shared, "/data", 0, zap.NewNop()))
	}
	const size = 256 << 10
	for turn := range 1000 {
		if guard := guards[turn/7%len(guards)]; guard.Acquire(size, Ordinary) == nil {
			shared.usable -= size
			guard.Release(size)
		}
	}
	require.InDelta(t, 12<<20, shared.usable, 5<<20)
}

func TestWritesStillInProgressCount(t *testing.T) {
	t.Parallel()
	guard, granted := New(&disk{usable: 20 << 20}, "/data", 0, zap.NewNop()), 0
	for guard.Acquire(1<<20, Ordinary) == nil {
		granted++
	}
	require.Equal(t, 3, granted)
}

// scriptedDisk makes each measurement take a channel from usable, and wait for its answer there.
type scriptedDisk struct {
	vfs.FS
	usable chan chan int64
}

func (d scriptedDisk) Space(string) (vfs.Space, error) {
	return vfs.Space{Total: 64 << 20, Usable: <-<-d.usable}, nil
}

func TestASlowMeasurementNeitherDelaysNorOverridesALaterOne(t *testing.T) {
	t.Parallel()
	d := scriptedDisk{usable: make(chan chan int64)}
	guard, results := New(d, "/data", 0, zap.NewNop()), make(chan error)
	slow, quick := make(chan int64), make(chan int64)
	for _, answer := range []chan int64{slow, quick} {
		go func() { results <- guard.Acquire(1, Ordinary) }()
		d.usable <- answer
	}
	quick <- 0
	require.ErrorContains(t, <-results, "nearly full")
	slow <- 64 << 20
	require.NoError(t, <-results)
	require.True(t, guard.Full())
	require.Negative(t, guard.budget.Load())
}

// inodeDisk has plenty of space, and a limited number of inodes.
type inodeDisk struct {
	vfs.FS
	total, free int64
}

func (d *inodeDisk) Space(string) (vfs.Space, error) {
	return vfs.Space{Total: 1 << 40, Usable: 1 << 40, Inodes: d.total, FreeInodes: d.free}, nil
}

func TestInodesHaveAReserveToo(t *testing.T) {
	t.Parallel()
	d := &inodeDisk{total: 4000, free: 1004}
	guard := New(d, "/data", 0, zap.NewNop())
	require.NoError(t, guard.Refresh())
	require.ErrorContains(t, guard.AcquireRoom(Room{Inodes: 5}, Ordinary), "/data is nearly full (1004 inodes free, 1000 inodes kept in reserve)")
	require.True(t, guard.Full())
	require.Error(t, guard.Acquire(1, Ordinary))
	require.NoError(t, guard.AcquireRoom(Room{Inodes: 504}, Internal))
	require.Error(t, guard.AcquireRoom(Room{Inodes: 1}, Internal))
	guard.ReleaseRoom(Room{Inodes: 504})

	d.free = 1124
	require.Error(t, guard.Refresh())
	d.free++
	require.NoError(t, guard.Refresh())
	require.False(t, guard.Full())
}

func TestAFileSystemThatCountsNoInodesNeverLacksThem(t *testing.T) {
	t.Parallel()
	require.NoError(t, New(&inodeDisk{}, "/data", 0, zap.NewNop()).AcquireRoom(Room{Inodes: 1 << 30}, NewLog))
}

func TestNewLogsAreRefusedWhileTheExistingOnesCanStillMakeAllThatTheyClaim(t *testing.T) {
	t.Parallel()
	d := &inodeDisk{total: 4000, free: 4000}
	guard, logs := New(d, "/data", 0, zap.NewNop()), int64(0)
	for ; guard.AcquireRoom(Room{Inodes: 4}, NewLog) == nil; logs++ {
		d.free -= 4
		guard.Claim(Room{Inodes: 6})
		guard.ReleaseRoom(Room{Inodes: 4})
	}
	require.EqualValues(t, 172, logs)
	require.False(t, guard.Full())
	d.free -= 6 * logs
	require.NoError(t, guard.Refresh())
}
