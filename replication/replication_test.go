package replication

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
)

func TestFollowersLearnTheHighWatermarkWithoutMoreRecords(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("a", "b")))
	for _, n := range c.nodes[2:] {
		require.Equal(t, []string{"a@0", "b@1"}, n.keys())
		c.eventually("the follower knows what is committed", func() bool { return n.log().HighWatermark() == 2 })
	}
}

func TestTailsOfQuickLeaderChangesAreCutByEpoch(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("shared")))
	c.disconnect(1, 2, 3)
	c.nodes[1].write("one")
	c.elect(2, 2, 3)
	c.nodes[2].write("two")
	c.elect(1, 1, 3)
	c.nodes[1].write("three", "three")
	c.elect(2, 2, 3)
	c.nodes[2].write("four")
	require.Equal(t, []string{"shared@0", "two@1", "four@2"}, c.settle())
}

func TestAWaitFailsWhenTheLeaderEpochChanges(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	c.disconnect(3)
	b := record("a", "v")
	b.SetProducer(1, 0, 0)
	leader, end := c.nodes[1].leader(), c.nodes[1].append(b).EndOffset
	require.Equal(t, end, c.nodes[1].append(b).EndOffset)
	require.False(t, leader.Reached(end, AckAll), "a duplicate waits like its original")
	failed := make(chan error)
	go func() { failed <- leader.Await(t.Context(), end, AckAll) }()
	c.elect(1, 1, 2)
	require.ErrorIs(t, <-failed, kerr.NotLeaderForPartition)
	_, err := leader.Append(record("b", "v"), AckAll)
	require.ErrorIs(t, err, kerr.NotLeaderForPartition)
}

func TestAWaitFailsWhenTheISRFallsBelowItsMinimum(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, map[string]string{"replica.lag.time.max.ms": "600", "replica.fetch.wait.max.ms": "100"})
	c.disconnect(2, 3)
	require.ErrorIs(t, c.nodes[1].await(c.nodes[1].write("a")), kerr.NotEnoughReplicasAfterAppend)
	require.Equal(t, []int32{1}, c.partition().ISR)
	require.Zero(t, c.nodes[1].leader().HighWatermark())
	require.Equal(t, []string{"a@0"}, c.settle())
}

func TestANewLeaderDoesNotShowAnEndThatMovedBackwards(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	c.disconnect(3)
	c.nodes[1].write("a")
	c.eventually("2 has the record", func() bool { return c.nodes[2].log().LogEndOffset() == 1 })
	c.elect(2, 2, 3)
	_, err := c.nodes[2].leader().Latest(ReadUncommitted)
	require.ErrorIs(t, err, kerr.OffsetNotAvailable)
	c.settle()
	latest, err := c.nodes[2].leader().Latest(ReadUncommitted)
	require.NoError(t, err)
	require.EqualValues(t, 1, latest.Offset)
}

func TestAnEmptyEpochIsRecordedBeforeAnythingCommitsInIt(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	c.disconnect(3)
	end := c.nodes[1].write("a")
	c.eventually("2 has the record", func() bool { return c.nodes[2].log().LogEndOffset() == end })
	require.Empty(t, c.nodes[2].manager.LogEnds([]metadata.TopicIDPartition{key}), "the log of a partition with a leader may still grow")
	c.elect(1, 1, 2)
	epoch := c.partition().LeaderEpoch
	require.NoError(t, c.nodes[1].await(end))
	c.elect(metadata.NoBroker)
	require.Equal(t, []metadata.LogEnd{{Key: key, LeaderEpoch: epoch + 1, LastEpoch: epoch, Offset: end}}, c.nodes[2].manager.LogEnds([]metadata.TopicIDPartition{key}))
}

func TestFollowersThatAreAheadOfTheLeadersMetadataWaitForIt(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("a")))
	c.nodes[2].missesMetadata.Store(true)
	c.elect(2, 1, 2, 3)
	c.eventually("1 has called 2", func() bool { return c.nodes[2].manager.fetchServer.HeardWithin(1, waitLimit) })
	c.reconnect()
	require.NoError(t, c.nodes[2].await(c.nodes[2].write("b")))
}

func TestADeposedLeaderCommitsNothingAndTurnsClientsAway(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, map[string]string{"broker.session.timeout.ms": "300", "broker.heartbeat.interval.ms": "50"})
	old := c.nodes[1]
	leader := old.leader()
	old.missesMetadata.Store(true)
	c.elect(2, 2, 3)
	end := old.write("lost")
	require.NoError(t, c.nodes[2].await(c.nodes[2].write("kept")))
	old.contact.Store(new(time.Now()))
	waiting, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.ErrorIs(t, leader.Await(waiting, end, AckAll), kerr.NotLeaderForPartition, "a write that already waits is turned away too")
	c.eventually("the old leader gives up", func() bool {
		_, err := old.manager.Leader(t.Context(), key, -1)
		return err != nil
	})
	require.False(t, leader.Reached(end, AckAll))
	require.Equal(t, []string{"kept@0"}, c.settle())
}

func TestWithoutAControllerALeaderWithFollowersServes(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, map[string]string{"broker.session.timeout.ms": "60000"})
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("a")))
	c.nodes[1].contact.Store(new(time.Now().Add(-time.Hour)))
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("b")))
}

func TestOnlyFlushedEndsCountWithFlushMessagesOfOne(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, map[string]string{"flush.messages": "1"}, nil)
	for range 20 {
		end := c.nodes[1].write("a")
		require.NoError(t, c.nodes[1].await(end))
		for _, n := range c.nodes[1:] {
			require.Equal(t, end, n.log().FlushedOffset())
		}
	}
}

func TestATransactionMarkerCountsOnlyOnceFlushed(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, flushRarely, nil)
	for producer, commit := range map[int64]bool{1: false, 2: true} {
		b := record("a", "v")
		b.SetTransaction(producer, 0, 0)
		c.nodes[1].append(b)
		end := c.nodes[1].append(batch.Marker{ProducerID: producer, Commit: commit, Timestamp: 1}.Batch()).EndOffset
		require.NoError(t, c.nodes[1].await(end))
		for _, n := range c.nodes[1:] {
			require.Equal(t, end, n.log().FlushedOffset())
		}
	}
}

func TestAnAddedReplicaFlushesBeforeItJoins(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, flushRarely, nil)
	c.disconnect(3)
	c.elect(1, 1, 2)
	c.change(func(p *metadata.Partition) {
		p.Reassignment = &metadata.Reassignment{Original: []int32{1, 2}, Adding: []int32{3}}
	})
	end := c.nodes[1].write("a", "b")
	require.NoError(t, c.nodes[1].await(end))
	c.settle()
	require.Equal(t, end, c.nodes[3].log().FlushedOffset())
}

func TestAFollowerBelowTheLogStartTakesTheLeadersProducerState(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	c.disconnect(3)
	c.elect(1, 1, 2)
	b := record("gone", "v")
	b.SetProducer(7, 0, 0)
	c.nodes[1].append(b)
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("kept")))
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	start, err := c.nodes[1].leader().DeleteRecords(ctx, 1)
	require.NoError(t, err)
	require.Equal(t, []int64{1, 1}, []int64{start, c.nodes[2].log().LogStartOffset()})
	require.Equal(t, []string{"kept@1"}, c.settle())
	c.elect(3, 1, 2, 3)
	require.Zero(t, c.nodes[3].append(b).BaseOffset, "the retry of a deleted batch is still a duplicate")
}

func TestAFollowerThatMissedATombstoneStartsAfresh(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "delete.retention.ms": "0", "min.cleanable.dirty.ratio": "0"}, nil)
	leader := c.nodes[1]
	holdsDoomed := func(n *node) bool {
		return slices.ContainsFunc(n.keys(), func(k string) bool { return strings.HasPrefix(k, "doomed") })
	}
	require.NoError(t, leader.await(leader.write("doomed")))
	c.disconnect(3)
	c.elect(1, 1, 2)
	leader.append(record("doomed", ""))
	next := 0
	c.eventually("the tombstone is cleaned away", func() bool {
		next++
		require.NoError(t, leader.await(leader.write(fmt.Sprint(next))))
		return leader.log().CleanedOffset() >= 1 && !holdsDoomed(leader)
	})
	require.True(t, holdsDoomed(c.nodes[3]))
	c.reconnect()
	c.eventually("3 is in sync", func() bool { return len(c.partition().ISR) == 3 })
	require.False(t, holdsDoomed(c.nodes[3]))
	require.GreaterOrEqual(t, c.nodes[3].log().CleanedOffset(), int64(1))
}

func TestAMissingLogLeavesTheISRBeforeItLeads(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	n := c.nodes[1]
	require.NoError(t, n.await(n.write("a")))
	dir := n.log().Dir()
	n.stop()
	require.NoError(t, os.RemoveAll(dir))
	n.start()
	require.Equal(t, []int32{1}, c.reports())
	require.Equal(t, []string{"a@0"}, c.settle())
}

func TestACorruptLeaderStepsDownAndIsRepaired(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	n := c.nodes[1]
	require.NoError(t, n.await(n.write("first", "victim", "last")))
	n.corruptRecord("victim")
	c.eventually("the corruption is found and reported", func() bool { n.keys(); return len(c.reports()) > 0 })
	require.NotEqualValues(t, 1, c.partition().Leader)
	require.Equal(t, []string{"first@0", "victim@1", "last@2"}, c.settle())
	require.False(t, n.manager.Partition(key).isCorrupt())
}

func TestALogThatLostItsFlushedTailDoesNotClaimIt(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	require.NoError(t, c.nodes[1].await(c.nodes[1].write("a", "b", "c")))
	c.elect(metadata.NoBroker, 1)
	n := c.nodes[2]
	segment, size := filepath.Join(n.log().Dir(), "00000000000000000000.log"), n.log().Size()
	n.stop()
	require.NoError(t, os.Truncate(segment, size/3))
	n.start()
	end := n.manager.LogEnds([]metadata.TopicIDPartition{key})[0]
	require.True(t, end.Corrupt)
	require.EqualValues(t, 1, end.Offset)
}

func TestReplicasConvergeAndKeepWhatWasCommitted(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		c := newTestCluster(t, nil, nil)
		var committed []string
		for step := range rapid.IntRange(1, 12).Draw(t, "steps") {
			p := c.partition()
			leader := c.nodes[p.Leader]
			switch rapid.IntRange(0, 4).Draw(t, "action") {
			case 0, 1:
				leader.write(fmt.Sprint(step), fmt.Sprint(step))
			case 2:
				c.disconnect(rapid.Int32Range(1, 3).Draw(t, "cut"))
			case 3:
				c.reconnect()
			case 4:
				// Only the test shrinks the ISR, and a leader that grows it counts the newcomer.
				order := rapid.Permutation([]int32{1, 2, 3}).Draw(t, "order")
				order = slices.DeleteFunc(order, func(id int32) bool { return !slices.Contains(p.ISR, id) })
				role := leader.leader()
				c.elect(order[0], order[:2]...)
				committed = append(committed, c.nodes[order[0]].keys()[:role.HighWatermark()]...)
			}
		}
		c.elect(c.partition().Leader, c.partition().ISR...)
		require.Subset(t, c.settle(), committed)
	})
}
