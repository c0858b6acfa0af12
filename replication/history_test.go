package replication

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/fetcher"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

func TestALeaderThatCopiedACompactedLogStillFindsADivergentTail(t *testing.T) {
	t.Parallel()
	for name, shared := range map[string][]string{"after shared records": {"shared"}, "at the start of the log": nil} {
		t.Run(name, func(t *testing.T) {
			c := newTestCluster(t, map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}, nil)
			require.NoError(t, c.nodes[1].await(c.nodes[1].write(shared...)))
			c.disconnect(2, 3)
			ghost := fmt.Sprintf("ghost@%d", c.nodes[1].write("ghost")-1)
			c.nodes[1].stop()
			c.change(func(p *metadata.Partition) { p.MinISR = 1 })
			c.elect(2, 2)
			c.nodes[2].write("k", "k", "k", "k")
			c.eventually("the first records of the epoch are compacted away", func() bool {
				c.nodes[2].write("k")
				keys := c.nodes[2].keys()
				return len(keys) > len(shared) && !slices.Contains(keys, "k@1") && !slices.Contains(keys, "k@3")
			})
			c.reconnect()
			c.eventually("3 is in sync", func() bool { return len(c.partition().ISR) == 2 })
			c.elect(3, 2, 3)
			c.nodes[1].start()
			c.eventually("1 is in sync", func() bool { return len(c.partition().ISR) == 3 })
			require.NotContains(t, c.nodes[1].keys(), ghost)
		})
	}
}

// Elections among crashed replicas rank by epoch, so a log that forgot the epoch in which its
// records were committed could lose to one that lacks them.
func TestCuttingAllOfAnEpochsRecordsKeepsItsStart(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	n := c.nodes[1]
	n.write("a")
	c.elect(1, 1, 2, 3)
	require.NoError(t, n.await(1))
	c.disconnect(1, 2, 3)
	n.write("uncommitted")
	c.elect(2, 1, 2, 3)
	role := n.manager.Partition(key).follower.Load()
	require.Equal(t, fetcher.AwaitRefetch, role.HandleResponse(&stream.PartitionResponse{Key: key, LeaderEpoch: 3, Kind: stream.Diverged, DivergingEpoch: 1, EndOffset: 1}, nil, stream.V1))
	c.elect(metadata.NoBroker)
	end := n.manager.LogEnds([]metadata.TopicIDPartition{key})[0]
	require.Equal(t, []int64{2, 1}, []int64{int64(end.LastEpoch), end.Offset})
}

func TestAProcessWhoseBrokerIDHasPassedOnTakesNoRole(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	c.mu.Lock()
	c.commit(metadata.Record{Broker: &metadata.Broker{ID: 1, Node: "successor", Epoch: int64(c.image.Version()), State: metadata.Live}})
	c.mu.Unlock()
	c.elect(1, 1)
	require.Nil(t, c.nodes[1].manager.CurrentLeader(key))
	c.elect(2, 1, 2, 3)
	require.Nil(t, c.nodes[1].manager.Partition(key).follower.Load())
}
