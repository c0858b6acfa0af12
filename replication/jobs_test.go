package replication

import (
	"fmt"
	"runtime"
	"sync"

	"testing"
	"testing/synctest"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
)

var oneLogDir = []string{"/data"}

func TestAStalledLogDirectoryDelaysOnlyItsOwnPartitions(t *testing.T) {
	withLoneBroker(t, []string{"/stalled", "/healthy"}, func(t *testing.T, b *loneBroker) {
		var mu sync.Mutex
		epochs := map[int32][]int32{}
		b.manager.SubscribeLeadership(func(_ string, partition int32, leader *Leader) {
			mu.Lock()
			defer mu.Unlock()
			if leader != nil {
				epochs[partition] = append(epochs[partition], leader.Epoch())
			}
		})
		// The logs alternate between the directories, and the stalled one has more than it has workers.
		keys := b.createTopic("t", 4*workersPerPool, nil, 1)
		_, resume := b.stall(memfs.Write, "/stalled")
		b.elect(1, keys...)
		b.elect(1, keys...)
		for i := 1; i < len(keys); i += 2 {
			require.EqualValues(t, 2, b.leader(keys[i]).Epoch())
		}
		answers := b.manager.PrepareLeadershipTransfers(t.Context(), b.Image().Version(), []metadata.LeadershipTransfer{{Key: keys[1], LeaderEpoch: 2}})
		require.Len(t, answers, 1)
		require.Nil(t, b.manager.CurrentLeader(keys[0]))
		require.False(t, b.isApplied())

		resume()
		require.True(t, b.isApplied())
		for _, key := range keys {
			require.Equal(t, []int32{0, 1, 2}, epochs[key.Partition])
		}
	})
}

func TestAStalledLogDirectoryKeepsNoOldImageInMemory(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		b.stall(memfs.Mkdir, "/data")
		key := b.createTopic("t", 1, nil, 1)[0]
		b.elect(1, key)
		old := weak.Make(b.Image())
		b.elect(1, key)
		runtime.GC()
		require.True(t, old.Value() == nil)
	})
}

func TestASlowCreationDelaysNoRoleChangeInTheSameDirectory(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		old := b.createTopic("old", 1, nil, 1)[0]
		creating, resume := b.stall(memfs.Mkdir, "/data")
		created := b.createTopic("new", 3*workersPerPool, nil, 1)
		require.EqualValues(t, workersPerPool, creating.Load())
		b.elect(1, old)
		require.EqualValues(t, 1, b.leader(old).Epoch())
		require.False(t, b.isApplied(), "a later change does not count as applied before an earlier one")

		found := make(chan error, 1)
		go func() {
			_, err := b.manager.Leader(t.Context(), created[len(created)-1], -1)
			found <- err
		}()
		synctest.Wait()
		require.Empty(t, found, "a produce right after CreateTopics waits for its log")
		resume()
		require.NoError(t, <-found)
		require.True(t, b.isApplied())
	})
}

func TestATopicThatIsCreatedAgainWaitsForTheOldOnesDeletion(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		old := b.createTopic("t", 2, nil, 1)
		_, resume := b.stall(memfs.Rename, "/data")
		b.apply(metadata.Record{DeletedTopic: &metadata.DeletedTopic{ID: old[0].Topic, Name: "t", Pending: []int32{1}}})
		require.Nil(t, b.manager.Partition(old[0]))
		created := b.createTopic("t", 2, nil, 1)
		require.Nil(t, b.manager.Partition(created[0]))
		require.Zero(t, b.confirmed.Load())

		resume()
		require.EqualValues(t, 1, b.confirmed.Load())
		for _, key := range created {
			require.Equal(t, fmt.Sprint("/data/t-", key.Partition), b.leader(key).partition.log.Dir())
		}
	})
}

func TestTheEndOfAllJobsIsReportedToThoseWhoWait(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		b.createTopic("t", 1, nil, 1)
		b.apply(metadata.Record{Broker: &metadata.Broker{ID: 1, Node: "other", Epoch: 2}})
		require.ErrorContains(t, b.manager.AwaitApplied(t.Context(), b.Image().Version()+1), "another process has taken over broker ID 1")
	})
}

func TestFlushMessagesHoldsBackTheAcknowledgementButNotThePartition(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, map[string]string{"flush.messages": "2"}, 1)[0]
		leader := b.leader(key)
		_, resume := b.stall(memfs.Sync, "/data")
		for range 3 {
			_, err := leader.Append(record("k", "v"), AckAll)
			require.NoError(t, err)
			synctest.Wait()
		}
		require.True(t, leader.Reached(1, AckAll))
		require.False(t, leader.Reached(2, AckLeader))
		resume()
		require.True(t, leader.Reached(3, AckAll))
		require.EqualValues(t, 2, leader.partition.log.FlushedOffset(), "the third record needs no flush yet")

		syncing, _ := b.stall(memfs.Sync, "/data")
		_, err := leader.Append(record("k", "v"), AckAll)
		require.NoError(t, err)
		b.elect(1, key)
		require.NotZero(t, syncing.Load())
		require.EqualValues(t, 1, b.leader(key).Epoch())
	})
}

func TestAFailoverOfManySyncedPartitionsSyncsOnlyAFewAtOnce(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		keys := b.createTopic("t", 200, map[string]string{"flush.messages": "1"}, 1)
		syncing, resume := b.stall(memfs.Sync, "/data")
		b.elect(1, keys...)
		require.True(t, b.isApplied())
		require.Less(t, int(syncing.Load()), len(keys)/2)
		resume()
		for _, key := range keys {
			require.True(t, b.leader(key).Reached(0, AckLeader))
		}
	})
}

func TestDeletingRecordsDoesNotHoldUpAppends(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		leader := b.leader(b.createTopic("t", 1, nil, 1)[0])
		write := func() {
			_, err := leader.Append(record("k", "v"), AckAll)
			require.NoError(t, err)
		}
		write()
		write()
		_, resume := b.stall(memfs.Sync, "/data")
		start := make(chan int64, 1)
		go func() {
			offset, _ := leader.DeleteRecords(t.Context(), 1)
			start <- offset
		}()
		synctest.Wait()
		write()
		require.Empty(t, start, "the new log start is not durable yet")
		resume()
		require.EqualValues(t, 1, <-start)
	})
}
