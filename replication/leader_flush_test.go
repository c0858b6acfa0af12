package replication

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// The journal's one goroutine reports the flushes of all partitions. Whoever holds a partition's lock may be
// waiting for its log, as while that moves to another directory.
func TestAPartitionWhoseLockIsHeldHoldsUpTheFlushesOfNoOther(t *testing.T) {
	c := newTestCluster(t, flushEach, nil)
	n := c.nodes[1]
	n.logs.EnableJournal()
	require.NoError(t, n.await(n.write("a")))
	leader := n.leader()
	var burst AppendBurst
	appended, err := burst.Append(leader, record("b", "v"), AckAll)
	require.NoError(t, err)

	func() {
		leader.partition.mu.Lock()
		defer leader.partition.mu.Unlock()
		leader.partition.log.RequestFlush(leader.flushes.onFlushed)
		var later atomic.Bool
		leader.partition.log.RequestFlush(func(error) { later.Store(true) })
		c.eventually("the next flush is reported", later.Load)
	}()
	c.eventually("the first flush counts", func() bool { return leader.Reached(appended.EndOffset, AckLeader) })
}
