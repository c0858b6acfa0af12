package replication

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

func (c *testCluster) raiseLevel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commit(metadata.Record{Cluster: &metadata.Cluster{Level: version.LevelRepair}})
}

// soundBatches is the nodes' Options.SoundBatches.
func (c *testCluster) soundBatches(_ context.Context, broker int32, key metadata.TopicIDPartition, query storage.SoundBatchesQuery) ([]byte, error) {
	c.mu.Lock()
	manager, running := c.nodes[broker].manager, c.nodes[broker].running
	c.mu.Unlock()
	if !running {
		return nil, errors.New("it is down")
	}
	return manager.Partition(key).SoundBatches(query)
}

// findCorruption has the nodes check their whole logs, and waits until they have reported what they found.
func (c *testCluster) findCorruption(brokers ...int32) {
	for _, id := range brokers {
		p := c.nodes[id].manager.Partition(key)
		require.Error(c.t, p.log.VerifyFrom(0, func() bool { return true }))
		c.eventually("the corruption is reported", p.corruptionReported.Load)
	}
}

func (c *testCluster) awaitRepair(brokers ...int32) {
	for _, id := range brokers {
		c.eventually(fmt.Sprint(id, " is repaired"), func() bool { return !c.nodes[id].manager.Partition(key).isCorrupt() })
	}
}

func TestLogsThatAreCorruptInDifferentPlacesHealWhoeverLeads(t *testing.T) {
	t.Parallel()
	for name, corrupt := range map[string][3][]string{
		"each in one place":       {{"early"}, {"middle"}, {"later"}},
		"each before the other's": {{"first", "later"}, {"early", "last"}, {"first", "early", "later", "last"}},
		"one sound copy of each":  {{"early", "middle"}, {"middle", "later"}, {"early", "later"}},
	} {
		for leader := int32(1); leader <= 3; leader++ {
			t.Run(fmt.Sprint(name, ", leader ", leader), func(t *testing.T) {
				t.Parallel()
				c := newTestCluster(t, nil, nil)
				c.raiseLevel()
				require.NoError(t, c.nodes[1].await(c.nodes[1].write("first", "early", "middle", "later", "last")))
				c.elect(metadata.NoBroker)
				for i, keys := range corrupt {
					c.nodes[i+1].corruptRecord(keys...)
				}
				c.findCorruption(1, 2, 3)
				c.elect(leader, leader)
				c.awaitRepair(1, 2, 3)
				require.Equal(t, []string{"first@0", "early@1", "middle@2", "later@3", "last@4"}, c.settle())
			})
		}
	}
}

func TestACorruptFollowerKeepsItsSoundBatchesWhileItIsRepaired(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	c.raiseLevel()
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("first", "early", "last")))
	c.elect(metadata.NoBroker)
	n := c.nodes[2]
	n.corruptRecord("early")
	c.findCorruption(2)
	n.log().AdvanceHighWatermark(3)
	c.elect(1, 1, 3)
	c.eventually("2 is repaired", func() bool {
		repaired := !n.manager.Partition(key).isCorrupt()
		require.EqualValues(t, 3, n.log().LogEndOffset(), "the leader could be lost before the rest is copied again")
		return repaired
	})
	require.Equal(t, []int64{0, 3}, n.segmentBases(), "a truncation would have begun a segment at the corrupt batch")
	require.Equal(t, []string{"first@0", "early@1", "last@2"}, c.settle())
}

func (n *node) segmentBases() (bases []int64) {
	paths, err := filepath.Glob(filepath.Join(n.log().Dir(), "*.log"))
	require.NoError(n.t, err)
	for _, path := range paths {
		var base int64
		_, err := fmt.Sscanf(filepath.Base(path), "%d.log", &base)
		require.NoError(n.t, err)
		bases = append(bases, base)
	}
	return bases
}

// leadAlone has broker 1 commit records without the others.
func (c *testCluster) leadAlone() {
	c.disconnect(2, 3)
	c.change(func(p *metadata.Partition) { p.MinISR = 1 })
	c.elect(1, 1)
}

// requireHealedFrom waits until the leader has found its corruption, for which the holder of the only sound copy
// must not have dropped its log. The leader is then elected again, and repaired from that log.
func (c *testCluster) requireHealedFrom(holder, leader int32, record string) {
	c.eventually("the leader reports its corruption", func() bool { return c.partition().Leader == metadata.NoBroker })
	require.Contains(c.t, c.nodes[holder].keys(), record)
	c.raiseLevel()
	c.elect(leader, leader)
	c.awaitRepair(leader)
	require.Contains(c.t, c.settle(), record)
}

func TestAFollowerThatMissedATombstoneKeepsItsLogUntilTheLeaderHasCheckedItsOwn(t *testing.T) {
	t.Parallel()
	// A read passes through the batches since the last index entry, and so would meet the corruption.
	c := newTestCluster(t, map[string]string{"index.interval.bytes": "1"}, nil)
	c.disconnect(3)
	c.elect(1, 1, 2)
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("first", "early")))
	c.leadAlone()
	c.nodes[1].write("later", "last")
	require.NoError(t, c.nodes[1].log().RaiseCleanedOffset(2))
	c.nodes[1].corruptRecord("first")
	c.nodes[2].disconnected.Store(false)
	c.elect(1, 1)
	c.requireHealedFrom(2, 1, "first@0")
}

func TestACompactedFollowerKeepsItsLogAfterAnUncleanElectionUntilTheLeaderHasCheckedItsOwn(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, map[string]string{"cleanup.policy": "compact"}, nil)
	c.disconnect(3)
	c.elect(1, 1, 2)
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("first", "early")))
	c.leadAlone()
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("dropped")))
	c.elect(metadata.NoBroker)
	c.nodes[2].corruptRecord("first")
	c.elect(2, 2)
	c.requireHealedFrom(1, 2, "first@0")
	require.Equal(t, []string{"first@0", "early@1"}, c.nodes[1].keys())
}

// writeSegments gives each key a segment of its own, on a topic with a segment.ms of 1.
func (n *node) writeSegments(keys ...string) {
	for _, key := range keys {
		time.Sleep(2 * time.Millisecond)
		require.NoError(n.t, n.await(n.write(key)))
	}
}

// loseState restarts a node without its log.state, and without the segments at some offsets.
func (n *node) loseState(bases ...int64) {
	dir := n.log().Dir()
	n.stop()
	require.NoError(n.t, os.Remove(filepath.Join(dir, "log.state")))
	for _, base := range bases {
		require.NoError(n.t, os.Remove(filepath.Join(dir, fmt.Sprintf("%020d.log", base))))
	}
	n.start()
}

func TestLogsThatLostTheirStateAndDifferentSegmentsHealWhoeverLeads(t *testing.T) {
	t.Parallel()
	for leader := int32(1); leader <= 3; leader++ {
		t.Run(fmt.Sprint("leader ", leader), func(t *testing.T) {
			t.Parallel()
			c := newTestCluster(t, map[string]string{"segment.ms": "1"}, nil)
			c.raiseLevel()
			c.nodes[1].writeSegments("first", "early", "later", "last")
			c.elect(metadata.NoBroker)
			c.nodes[1].loseState(0)
			c.nodes[2].loseState(1)
			c.nodes[3].loseState(1, 2)
			c.elect(leader, leader)
			c.awaitRepair(1, 2, 3)
			require.Equal(t, []string{"first@0", "early@1", "later@2", "last@3"}, c.settle())
		})
	}
}

func TestAnEmptyFollowerDoesNotCopyAcrossALeadersMissingSegment(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, map[string]string{"segment.ms": "1"}, nil)
	c.disconnect(3)
	c.elect(1, 1, 2)
	c.nodes[1].writeSegments("first", "early", "last")
	c.elect(metadata.NoBroker)
	c.nodes[1].loseState(1)
	c.disconnect(2)
	c.nodes[3].disconnected.Store(false)
	c.elect(1, 1) // The level does not allow the repair yet.
	c.eventually("3 reaches the missing segment", func() bool { return c.nodes[3].log().LogEndOffset() > 0 })
	require.Never(t, func() bool { return c.nodes[3].log().LogEndOffset() > 1 }, 300*time.Millisecond, time.Millisecond)
	c.raiseLevel()
	c.awaitRepair(1)
	require.Equal(t, []string{"first@0", "early@1", "last@2"}, c.settle())
}

func TestAFollowerKeepsAnEpochThatLiesInALeadersMissingSegment(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, map[string]string{"segment.ms": "1"}, nil)
	c.disconnect(3)
	n := c.nodes[1]
	for _, key := range []string{"first", "early"} {
		c.elect(1, 1, 2)
		n.writeSegments(key)
	}
	c.nodes[2].log().AdvanceHighWatermark(2)
	c.leadAlone()
	n.writeSegments("last")
	c.elect(metadata.NoBroker)
	n.loseState(1)
	c.nodes[2].disconnected.Store(false)
	c.elect(1, 1) // The level does not allow the repair yet.
	require.Never(t, func() bool { return c.nodes[2].log().LogEndOffset() != 2 }, 300*time.Millisecond, time.Millisecond)
	c.raiseLevel()
	c.eventually("2 goes on in the same epoch", func() bool { return c.nodes[2].log().LogEndOffset() == 3 })
	require.Equal(t, []string{"first@0", "early@1", "last@2"}, c.settle())
}

func TestALeaderThatLostItsFirstSegmentsLeavesTheirOnlyCopyToTheOperator(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, map[string]string{"segment.ms": "1"}, nil)
	c.raiseLevel()
	c.disconnect(3)
	c.elect(1, 1, 2)
	n := c.nodes[1]
	n.writeSegments("first")
	c.leadAlone()
	n.writeSegments("early", "last")
	c.elect(metadata.NoBroker)
	n.loseState(0, 1)
	c.nodes[2].disconnected.Store(false)
	c.elect(1, 1)
	require.Never(t, func() bool { return !slices.Contains(c.nodes[2].keys(), "first@0") }, 300*time.Millisecond, time.Millisecond)

	var result storage.RepairResult
	c.eventually("the repair is not interrupted", func() bool {
		var err error
		result, err = n.leader().Repair(t.Context(), true)
		return err == nil
	})
	require.Equal(t, storage.OffsetRange{From: 0, To: 2}, result.Lost[0].OffsetRange)
	require.Equal(t, []string{"last@2"}, c.settle())
}
