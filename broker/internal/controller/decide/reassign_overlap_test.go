package decide

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// These tests check that one operation leaves alone the moves that another has started.

func (w *fixture) reassignAt(throttle int64, ref TopicPartition, target ...int32) *metadata.Partition {
	partition, err := ref.find(w.image)
	require.NoError(w.t, err)
	_, err = ExecutePlan(w.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: ref, From: partition.TargetReplicas(), Target: target}}, Throttle: throttle})
	require.NoError(w.t, err)
	return w.image.Partition(partition.Key)
}

// drainOnce starts the moves that the controller would, and returns the refusals.
func (w *fixture) drainOnce(id int32) []*kafkaerr.Error {
	reassignments := Plan(w.image, nil, PlanRequest{Evict: []int32{id}, Decommission: true})
	refusals, err := Reassign(w.Draft, ReassignRequest{Reassignments: reassignments, Throttle: w.image.Broker(id).DrainThrottle})
	require.NoError(w.t, err)
	return refusals
}

func TestADecommissioningChangesAndCancelsOnlyItsOwnMoves(t *testing.T) {
	// From level 3 on, even a move with the drain's own throttle is told apart.
	for level, throttle := range map[int32]int64{2: 100, 3: 7} {
		w := newFixture(t, 4)
		cluster := w.image.Cluster()
		cluster.Level = level
		w.write(metadata.Record{Cluster: &cluster})
		w.create(assigned("t", []int32{1, 2}, []int32{2, 3}, []int32{1, 2}, []int32{1, 2}))
		away, toward := w.reassignAt(throttle, TopicPartition{"t", 0}, 3, 2), w.reassignAt(throttle, TopicPartition{"t", 1}, 2, 1)
		require.NoError(t, w.decommission(1, false))
		later := w.reassignAt(throttle, TopicPartition{"t", 2}, 4, 2)
		refusals := w.drainOnce(1)
		require.Len(t, refusals, 2)
		require.ErrorIs(t, refusals[0], kerr.ReassignmentInProgress)
		require.Nil(t, refusals[1])
		own := metadata.TopicIDPartition{Topic: away.Key.Topic, Partition: 3}
		require.Equal(t, level == 3, w.image.Partition(own).Reassignment.Drain)

		_, err := Decommission(w.Draft, DecommissionRequest{Broker: 1, Throttle: 9})
		require.NoError(t, err)
		require.EqualValues(t, 9, w.image.Partition(own).Reassignment.Throttle)
		require.NoError(t, w.decommission(1, true))
		require.Equal(t, []int32{1, 2}, w.image.Partition(own).Replicas)
		for _, other := range []*metadata.Partition{away, toward, later} {
			require.Equal(t, other, w.image.Partition(other.Key), "level %d", level)
		}
	}
}

func TestANewFactorDoesNotReplaceAMove(t *testing.T) {
	w := newFixture(t, 4)
	key := w.partitionOn([]int32{1, 2})
	w.reassignAt(100, TopicPartition{"t", 0}, 3, 2)
	_, err := ReplicationFactorRequest(w.image, "t", 3)
	require.ErrorIs(t, err, kerr.ReassignmentInProgress)
	require.Empty(t, Plan(w.image, nil, PlanRequest{ReplicationFactors: map[metadata.TopicID]int{key.Topic: 3}}))
}

func TestAMoveKeepsItsThrottleThroughARepeatAndARemovalThatAddsNoCopy(t *testing.T) {
	w := newFixture(t, 4)
	key := w.partitionOn([]int32{1, 2})
	w.reassignAt(100, TopicPartition{"t", 0}, 3, 2)
	require.Nil(t, w.reassign(3, 2))
	require.EqualValues(t, 100, w.image.Partition(key).Reassignment.Throttle)
	w.kill(1)
	require.NoError(t, w.remove(1, false))
	require.EqualValues(t, 100, w.image.Partition(key).Reassignment.Throttle)
}
