package diskguard

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
)

func TestAutomaticReserve(t *testing.T) {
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
	guard, granted := New(&disk{usable: 20 << 20}, "/data", 0, zap.NewNop()), 0
	for guard.Acquire(1<<20, Ordinary) == nil {
		granted++
	}
	require.Equal(t, 3, granted)
}
