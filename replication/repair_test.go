package replication

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
)

// corruptRecord restarts a node with changed bytes in the batches that hold the keys.
func (n *node) corruptRecord(keys ...string) {
	segment := filepath.Join(n.log().Dir(), "00000000000000000000.log")
	n.stop()
	data, err := os.ReadFile(segment)
	require.NoError(n.t, err)
	for _, key := range keys {
		data = []byte(strings.Replace(string(data), key, strings.ToUpper(key), 1))
	}
	require.NoError(n.t, os.WriteFile(segment, data, 0o600))
	n.start()
}

func TestTwoLogsCorruptInDifferentPlacesRepairEachOther(t *testing.T) {
	t.Parallel()
	// A read passes through the batches since the last index entry, and so would meet the other corruption.
	c := newTestCluster(t, map[string]string{"index.interval.bytes": "1"}, nil)
	c.disconnect(3)
	c.elect(1, 1, 2)
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("first", "early", "middle", "later", "last")))
	c.elect(metadata.NoBroker)
	c.nodes[1].corruptRecord("early")
	c.nodes[2].corruptRecord("later")
	c.eventually("1 has reported its corruption", func() bool { c.nodes[1].keys(); return len(c.reports()) > 0 })

	c.elect(2, 2)
	c.eventually("2 has checked its log for 1, and reported its corruption", func() bool { return c.partition().Leader == metadata.NoBroker })
	require.EqualValues(t, 5, c.nodes[1].log().LogEndOffset(), "1 has the only intact copy of offset 3")

	c.elect(1, 1)
	c.eventually("2 is repaired", func() bool { return len(c.nodes[2].keys()) == 5 })
	c.eventually("1 is repaired", func() bool { return len(c.nodes[1].keys()) == 5 })
	require.Equal(t, []string{"first@0", "early@1", "middle@2", "later@3", "last@4"}, c.settle())
}

func TestALogWithACorruptEndCountsItsSoundAndItsCommittedBatchesInAnElection(t *testing.T) {
	t.Parallel()
	for highWatermark, want := range map[int64]int64{0: 4, 5: 5} {
		c := newTestCluster(t, nil, nil)
		c.disconnect(2, 3)
		n := c.nodes[1]
		n.write("first", "early", "middle", "later", "last")
		c.elect(metadata.NoBroker)
		n.log().AdvanceHighWatermark(highWatermark)
		n.corruptRecord("early")
		n.corruptRecord("last")
		n.log().VerifyAt(0)
		require.Equal(t, want, n.manager.Partition(key).logEnd(0).Offset)
	}
}

func TestAFollowerWhoseRecordsPrecedeTheLeadersHistoryStartsAfresh(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("shared")))
	c.disconnect(1, 2, 3)
	b := record("uncommitted", "v")
	b.SetProducer(7, 0, 0)
	c.nodes[1].append(b)
	c.elect(2, 2, 3)
	c.nodes[3].disconnected.Store(false)
	require.NoError(t, c.nodes[2].await(c.nodes[2].write("other", "kept")))
	_, err := c.nodes[2].leader().DeleteRecords(t.Context(), 2)
	require.NoError(t, err)
	require.Equal(t, []string{"kept@2"}, c.settle())
	_, remembered := c.nodes[1].log().Producer(7)
	require.False(t, remembered, "the producer's retry would be taken for a duplicate")
}

func TestALogThatLostItsStateAndItsFirstSegmentGetsBothBack(t *testing.T) {
	t.Parallel()
	for role, leader := range map[string]int32{"as a follower": 2, "as the leader": 1} {
		t.Run(role, func(t *testing.T) {
			c := newTestCluster(t, map[string]string{"segment.ms": "1"}, nil)
			n := c.nodes[1]
			require.NoError(t, n.await(n.write("first")))
			time.Sleep(2 * time.Millisecond)
			require.NoError(t, n.await(n.write("second")))
			c.elect(metadata.NoBroker)
			dir := n.log().Dir()
			n.stop()
			for _, name := range []string{"log.state", "00000000000000000000.log"} {
				require.NoError(t, os.Remove(filepath.Join(dir, name)))
			}
			n.start()
			require.EqualValues(t, 1, n.log().LogStartOffset())
			c.elect(leader, leader)
			c.eventually("it is repaired", func() bool { return !n.manager.Partition(key).isCorrupt() })
			require.Equal(t, []string{"first@0", "second@1"}, c.settle())
		})
	}
}

func TestAnOnlyReplicaIsSoundAgainOnceItsMissingSegmentIsPast(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, map[string]string{"segment.ms": "1"}, nil)
	c.change(func(p *metadata.Partition) { p.Replicas, p.ISR, p.MinISR = []int32{1}, []int32{1}, 1 })
	n := c.nodes[1]
	for _, value := range []string{"a", "b", "c", "d"} {
		require.NoError(t, n.await(n.write(value)))
		time.Sleep(2 * time.Millisecond)
	}
	c.elect(metadata.NoBroker)
	dir := n.log().Dir()
	n.stop()
	for _, name := range []string{"log.state", "00000000000000000001.log"} {
		require.NoError(t, os.Remove(filepath.Join(dir, name)))
	}
	n.start()
	c.elect(1, 1)
	require.NoError(t, n.await(n.write("e")))
	require.True(t, n.manager.Partition(key).isCorrupt())
	_, err := n.manager.Partition(key).leader.Load().DeleteRecords(t.Context(), 2)
	require.NoError(t, err)
	c.eventually("it is sound", func() bool { return !n.manager.Partition(key).isCorrupt() })
}

func TestAFollowerThatLostItsStateTakesNoMovedBatchForAGap(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	c.raiseLevel()
	for _, value := range []string{"first", "moved", "last"} {
		require.NoError(t, c.nodes[1].await(c.nodes[1].write(value)))
	}
	want, n := c.settle(), c.nodes[2]
	c.elect(1, 1, 3)
	dir := n.log().Dir()
	n.stop()
	path := filepath.Join(dir, "00000000000000000000.log")
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	data[batch.Batch(data).Size()+5] ^= 1 // This is within the second batch's base offset.
	require.NoError(t, errors.Join(os.WriteFile(path, data, 0o600), os.Remove(filepath.Join(dir, "log.state"))))
	n.start()
	c.awaitRepair(2)
	require.Equal(t, want, c.settle())
}
