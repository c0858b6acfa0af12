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
	for name, shared := range map[string][]string{"after shared records": {"shared"}, "at the start of the log": nil} {
		t.Run(name, func(t *testing.T) {
			w := newTestCluster(t, map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}, nil)
			require.NoError(t, w.nodes[1].await(w.nodes[1].write(shared...)))
			w.disconnect(2, 3)
			ghost := fmt.Sprintf("ghost@%d", w.nodes[1].write("ghost")-1)
			w.nodes[1].stop()
			w.change(func(p *metadata.Partition) { p.MinISR = 1 })
			w.elect(2, 2)
			w.nodes[2].write("k", "k", "k", "k")
			w.eventually("the first records of the epoch are compacted away", func() bool {
				w.nodes[2].write("k")
				keys := w.nodes[2].keys()
				return len(keys) > len(shared) && !slices.Contains(keys, "k@1") && !slices.Contains(keys, "k@3")
			})
			w.reconnect()
			w.eventually("3 is in sync", func() bool { return len(w.partition().ISR) == 2 })
			w.elect(3, 2, 3)
			w.nodes[1].start()
			w.eventually("1 is in sync", func() bool { return len(w.partition().ISR) == 3 })
			require.NotContains(t, w.nodes[1].keys(), ghost)
		})
	}
}

// Elections among crashed replicas rank by epoch, so a log that forgot the epoch in which its
// records were committed could lose to one that lacks them.
func TestCuttingAllOfAnEpochsRecordsKeepsItsStart(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	n := w.nodes[1]
	n.write("a")
	w.elect(1, 1, 2, 3)
	require.NoError(t, n.await(1))
	w.disconnect(1, 2, 3)
	n.write("uncommitted")
	w.elect(2, 1, 2, 3)
	role := n.manager.Partition(key).follower.Load()
	require.Equal(t, fetcher.AwaitRefetch, role.HandleResponse(&stream.PartitionResponse{Key: key, LeaderEpoch: 3, Kind: stream.Diverged, DivergingEpoch: 1, EndOffset: 1}, nil))
	w.elect(metadata.NoBroker)
	end := n.manager.LogEnds([]metadata.TopicIDPartition{key})[0]
	require.Equal(t, []int64{2, 1}, []int64{int64(end.LastEpoch), end.Offset})
}

func TestAProcessWhoseBrokerIDHasPassedOnTakesNoRole(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	w.mu.Lock()
	w.commit(metadata.Record{Broker: &metadata.Broker{ID: 1, Node: "successor", Epoch: int64(w.image.Version()), State: metadata.Live}})
	w.mu.Unlock()
	w.elect(1, 1)
	require.Nil(t, w.nodes[1].manager.currentLeader(key))
	w.elect(2, 1, 2, 3)
	require.Nil(t, w.nodes[1].manager.Partition(key).follower.Load())
}
