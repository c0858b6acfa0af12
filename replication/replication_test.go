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
	w := newTestCluster(t, nil, nil)
	require.NoError(t, w.nodes[1].await(w.nodes[1].write("a", "b")))
	for _, n := range w.nodes[2:] {
		require.Equal(t, []string{"a@0", "b@1"}, n.keys())
		w.eventually("the follower knows what is committed", func() bool { return n.log().HighWatermark() == 2 })
	}
}

func TestTailsOfQuickLeaderChangesAreCutByEpoch(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	require.NoError(t, w.nodes[1].await(w.nodes[1].write("shared")))
	w.disconnect(1, 2, 3)
	w.nodes[1].write("one")
	w.elect(2, 2, 3)
	w.nodes[2].write("two")
	w.elect(1, 1, 3)
	w.nodes[1].write("three", "three")
	w.elect(2, 2, 3)
	w.nodes[2].write("four")
	require.Equal(t, []string{"shared@0", "two@1", "four@2"}, w.settle())
}

func TestAWaitFailsWhenTheLeaderEpochChanges(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	w.disconnect(3)
	b := record("a", "v")
	b.SetProducer(1, 0, 0)
	leader, end := w.nodes[1].leader(), w.nodes[1].append(b).EndOffset
	require.Equal(t, end, w.nodes[1].append(b).EndOffset)
	require.False(t, leader.Reached(end, AckAll), "a duplicate waits like its original")
	failed := make(chan error)
	go func() { failed <- leader.Await(t.Context(), end, AckAll) }()
	w.elect(1, 1, 2)
	require.ErrorIs(t, <-failed, kerr.NotLeaderForPartition)
	_, err := leader.Append(record("b", "v"), AckAll)
	require.ErrorIs(t, err, kerr.NotLeaderForPartition)
}

func TestAWaitFailsWhenTheISRFallsBelowItsMinimum(t *testing.T) {
	w := newTestCluster(t, nil, map[string]string{"replica.lag.time.max.ms": "600", "replica.fetch.wait.max.ms": "100"})
	w.disconnect(2, 3)
	require.ErrorIs(t, w.nodes[1].await(w.nodes[1].write("a")), kerr.NotEnoughReplicasAfterAppend)
	require.Equal(t, []int32{1}, w.partition().ISR)
	require.Zero(t, w.nodes[1].leader().HighWatermark())
	require.Equal(t, []string{"a@0"}, w.settle())
}

func TestANewLeaderDoesNotShowAnEndThatMovedBackwards(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	w.disconnect(3)
	w.nodes[1].write("a")
	w.eventually("2 has the record", func() bool { return w.nodes[2].log().LogEndOffset() == 1 })
	w.elect(2, 2, 3)
	_, err := w.nodes[2].leader().Latest(ReadUncommitted)
	require.ErrorIs(t, err, kerr.OffsetNotAvailable)
	w.settle()
	latest, err := w.nodes[2].leader().Latest(ReadUncommitted)
	require.NoError(t, err)
	require.EqualValues(t, 1, latest.Offset)
}

func TestAnEmptyEpochIsRecordedBeforeAnythingCommitsInIt(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	w.disconnect(3)
	end := w.nodes[1].write("a")
	w.eventually("2 has the record", func() bool { return w.nodes[2].log().LogEndOffset() == end })
	require.Empty(t, w.nodes[2].manager.LogEnds([]metadata.TopicIDPartition{key}), "the log of a partition with a leader may still grow")
	w.elect(1, 1, 2)
	epoch := w.partition().LeaderEpoch
	require.NoError(t, w.nodes[1].await(end))
	w.elect(metadata.NoBroker)
	require.Equal(t, []metadata.LogEnd{{Key: key, LeaderEpoch: epoch + 1, LastEpoch: epoch, Offset: end}}, w.nodes[2].manager.LogEnds([]metadata.TopicIDPartition{key}))
}

func TestFollowersThatAreAheadOfTheLeadersMetadataWaitForIt(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	require.NoError(t, w.nodes[1].await(w.nodes[1].write("a")))
	w.nodes[2].deaf.Store(true)
	w.elect(2, 1, 2, 3)
	w.eventually("1 has called 2", func() bool { return w.nodes[2].manager.fetchServer.HeardWithin(1, patience) })
	w.reconnect()
	require.NoError(t, w.nodes[2].await(w.nodes[2].write("b")))
}

func TestADeposedLeaderCommitsNothingAndTurnsClientsAway(t *testing.T) {
	w := newTestCluster(t, nil, map[string]string{"broker.session.timeout.ms": "300", "broker.heartbeat.interval.ms": "50"})
	old := w.nodes[1]
	leader := old.leader()
	old.deaf.Store(true)
	w.elect(2, 2, 3)
	end := old.write("lost")
	require.NoError(t, w.nodes[2].await(w.nodes[2].write("kept")))
	old.contact.Store(new(time.Now()))
	waiting, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.ErrorIs(t, leader.Await(waiting, end, AckAll), kerr.NotLeaderForPartition, "a write that already waits is turned away too")
	w.eventually("the old leader gives up", func() bool {
		_, err := old.manager.Leader(t.Context(), key, -1)
		return err != nil
	})
	require.False(t, leader.Reached(end, AckAll))
	require.Equal(t, []string{"kept@0"}, w.settle())
}

func TestWithoutAControllerALeaderWithFollowersServes(t *testing.T) {
	w := newTestCluster(t, nil, map[string]string{"broker.session.timeout.ms": "60000"})
	require.NoError(t, w.nodes[1].await(w.nodes[1].write("a")))
	w.nodes[1].contact.Store(new(time.Now().Add(-time.Hour)))
	require.NoError(t, w.nodes[1].await(w.nodes[1].write("b")))
}

func TestOnlyFlushedEndsCountWithFlushMessagesOfOne(t *testing.T) {
	w := newTestCluster(t, map[string]string{"flush.messages": "1"}, nil)
	for range 20 {
		end := w.nodes[1].write("a")
		require.NoError(t, w.nodes[1].await(end))
		for _, n := range w.nodes[1:] {
			require.Equal(t, end, n.log().FlushedOffset())
		}
	}
}

func TestAnAbortMarkerCountsOnlyOnceFlushed(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	b := record("a", "v")
	b.SetTransaction(1, 0, 0)
	w.nodes[1].append(b)
	end := w.nodes[1].append(batch.Marker{ProducerID: 1, Timestamp: 1}.Batch()).EndOffset
	require.NoError(t, w.nodes[1].await(end))
	for _, n := range w.nodes[1:] {
		require.Equal(t, end, n.log().FlushedOffset())
	}
}

func TestAnAddedReplicaFlushesBeforeItJoins(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	w.disconnect(3)
	w.elect(1, 1, 2)
	w.change(func(p *metadata.Partition) {
		p.Reassignment = &metadata.Reassignment{Original: []int32{1, 2}, Adding: []int32{3}}
	})
	end := w.nodes[1].write("a", "b")
	require.NoError(t, w.nodes[1].await(end))
	w.settle()
	require.Equal(t, end, w.nodes[3].log().FlushedOffset())
}

func TestAFollowerBelowTheLogStartTakesTheLeadersProducerState(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	w.disconnect(3)
	w.elect(1, 1, 2)
	b := record("gone", "v")
	b.SetProducer(7, 0, 0)
	w.nodes[1].append(b)
	require.NoError(t, w.nodes[1].await(w.nodes[1].write("kept")))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	start, err := w.nodes[1].leader().DeleteRecords(ctx, 1)
	require.NoError(t, err)
	require.Equal(t, []int64{1, 1}, []int64{start, w.nodes[2].log().LogStartOffset()})
	require.Equal(t, []string{"kept@1"}, w.settle())
	w.elect(3, 1, 2, 3)
	require.Zero(t, w.nodes[3].append(b).BaseOffset, "the retry of a deleted batch is still a duplicate")
}

func TestAFollowerThatMissedATombstoneStartsAfresh(t *testing.T) {
	w := newTestCluster(t, map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "delete.retention.ms": "0", "min.cleanable.dirty.ratio": "0"}, nil)
	leader := w.nodes[1]
	holdsDoomed := func(n *node) bool {
		return slices.ContainsFunc(n.keys(), func(k string) bool { return strings.HasPrefix(k, "doomed") })
	}
	require.NoError(t, leader.await(leader.write("doomed")))
	w.disconnect(3)
	w.elect(1, 1, 2)
	leader.append(record("doomed", ""))
	next := 0
	w.eventually("the tombstone is cleaned away", func() bool {
		next++
		require.NoError(t, leader.await(leader.write(fmt.Sprint(next))))
		return leader.log().CleanedOffset() >= 1 && !holdsDoomed(leader)
	})
	require.True(t, holdsDoomed(w.nodes[3]))
	w.reconnect()
	w.eventually("3 is in sync", func() bool { return len(w.partition().ISR) == 3 })
	require.False(t, holdsDoomed(w.nodes[3]))
	require.GreaterOrEqual(t, w.nodes[3].log().CleanedOffset(), int64(1))
}

func TestAMissingLogLeavesTheISRBeforeItLeads(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	n := w.nodes[1]
	require.NoError(t, n.await(n.write("a")))
	dir := n.log().Dir()
	n.stop()
	require.NoError(t, os.RemoveAll(dir))
	n.start()
	require.Equal(t, []int32{1}, w.reports())
	require.Equal(t, []string{"a@0"}, w.settle())
}

func TestADamagedLeaderStepsDownAndIsRepaired(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	n := w.nodes[1]
	require.NoError(t, n.await(n.write("first", "victim", "last")))
	n.spoil("victim")
	w.eventually("the damage is found and reported", func() bool { n.keys(); return len(w.reports()) > 0 })
	require.NotEqualValues(t, 1, w.partition().Leader)
	require.Equal(t, []string{"first@0", "victim@1", "last@2"}, w.settle())
	require.False(t, n.manager.Partition(key).isCorrupt())
}

func TestALogThatLostItsFlushedTailDoesNotClaimIt(t *testing.T) {
	w := newTestCluster(t, nil, nil)
	require.NoError(t, w.nodes[1].await(w.nodes[1].write("a", "b", "c")))
	w.elect(metadata.NoBroker, 1)
	n := w.nodes[2]
	segment, size := filepath.Join(n.log().Dir(), "00000000000000000000.log"), n.log().Size()
	n.stop()
	require.NoError(t, os.Truncate(segment, size/3))
	n.start()
	end := n.manager.LogEnds([]metadata.TopicIDPartition{key})[0]
	require.True(t, end.Corrupt)
	require.EqualValues(t, 1, end.Offset)
}

func TestReplicasConvergeAndKeepWhatWasCommitted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newTestCluster(t, nil, nil)
		var committed []string
		for step := range rapid.IntRange(1, 12).Draw(t, "steps") {
			p := w.partition()
			leader := w.nodes[p.Leader]
			switch rapid.IntRange(0, 4).Draw(t, "action") {
			case 0, 1:
				leader.write(fmt.Sprint(step), fmt.Sprint(step))
			case 2:
				w.disconnect(rapid.Int32Range(1, 3).Draw(t, "cut"))
			case 3:
				w.reconnect()
			case 4:
				// Only the test shrinks the ISR, and a leader that grows it counts the newcomer.
				order := rapid.Permutation([]int32{1, 2, 3}).Draw(t, "order")
				order = slices.DeleteFunc(order, func(id int32) bool { return !slices.Contains(p.ISR, id) })
				role := leader.leader()
				w.elect(order[0], order[:2]...)
				committed = append(committed, w.nodes[order[0]].keys()[:role.HighWatermark()]...)
			}
		}
		w.elect(w.partition().Leader, w.partition().ISR...)
		require.Subset(t, w.settle(), committed)
	})
}
