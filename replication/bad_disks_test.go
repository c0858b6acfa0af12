package replication

import (
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

func TestUpdatesThatWaitForTheDiskAreMerged(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		var elections atomic.Int32
		b.manager.SubscribeLeadership(func(string, int32, *Leader) { elections.Add(1) })
		_, resume := b.stall(memfs.Mkdir, "/data")
		key := b.createTopic("t", 1, nil, 1)[0]
		for range 100 {
			b.elect(1, key)
		}
		require.False(t, b.isApplied())
		require.Len(t, b.manager.progress.pending, 3)
		resume()
		require.True(t, b.isApplied())
		require.EqualValues(t, 100, b.leader(key).Epoch())
		require.EqualValues(t, 2, elections.Load())
	})
}

func TestAFollowerThatCannotAppendStillDeletesRecords(t *testing.T) {
	withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, nil, 2, 1)[0]
		leader, log := b.acceptFollower(1), b.manager.Partition(key).log
		leader.respond(stream.PartitionResponse{Key: key, Kind: stream.Records, HighWatermark: 2}, 0, 1)
		b.disk.SetHook(func(op memfs.Op, _ string) error {
			if op == memfs.Space { // The guard then refuses every append.
				return syscall.EIO
			}
			return nil
		})
		time.Sleep(5 * time.Second) // The guard's last measurement expires.
		leader.respond(stream.PartitionResponse{Key: key, Kind: stream.Records, HighWatermark: 3, LogStartOffset: 2}, 2)
		synctest.Wait()
		require.EqualValues(t, 2, log.LogEndOffset())
		require.EqualValues(t, 2, log.LogStartOffset())
	})
}
