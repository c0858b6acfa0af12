package replication

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACopyThatBeganUnderAMoreCompactedLeaderMissesNoTombstone(t *testing.T) {
	t.Parallel()
	for _, id := range []int32{1, 2} { // They lead with different versions of the stream.
		t.Run(fmt.Sprint("leader ", id), func(t *testing.T) {
			t.Parallel()
			c := newTestCluster(t, map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "delete.retention.ms": "0", "min.cleanable.dirty.ratio": "0"}, nil)
			c.elect(id, 1, 2, 3)
			leader, follower := c.nodes[id], c.nodes[3]
			holdsDoomed := func(n *node) bool { return slices.Contains(n.keys(), "doomed@0") }
			require.NoError(t, follower.log().RaiseCleanedOffset(1<<40), "as after a reset by an earlier leader")
			require.NoError(t, leader.await(leader.write("doomed")))
			c.disconnect(3)
			c.elect(id, 1, 2)
			leader.append(record("doomed", ""))
			next := 0
			c.eventually("the tombstone is removed", func() bool {
				next++
				require.NoError(t, leader.await(leader.write(fmt.Sprint(next))))
				return leader.log().CleanedOffset() >= 1 && !holdsDoomed(leader)
			})
			follower.stop()
			follower.start()
			require.True(t, holdsDoomed(follower))
			c.reconnect()
			c.eventually("3 is in sync", func() bool { return len(c.partition().ISR) == 3 })
			require.False(t, holdsDoomed(follower))
		})
	}
}
