package decide

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// These tests check that one operation leaves alone the reassignments that another has started.

func (f *fixture) reassignAt(throttle int64, ref TopicPartition, target ...int32) *metadata.Partition {
	partition, err := ref.find(f.image)
	require.NoError(f.t, err)
	_, err = ExecutePlan(f.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: ref, From: partition.TargetReplicas(), Target: target}}, Throttle: throttle})
	require.NoError(f.t, err)
	return f.image.Partition(partition.Key)
}

// drainOnce starts the reassignments that the controller would, and returns the refusals.
func (f *fixture) drainOnce(id int32) []*kafkaerr.Error {
	reassignments := Plan(f.image, nil, PlanRequest{Evict: []int32{id}, Decommission: true})
	refusals, err := Reassign(f.Draft, ReassignRequest{Reassignments: reassignments, Throttle: f.image.Broker(id).DrainThrottle})
	require.NoError(f.t, err)
	return refusals
}

func TestADecommissioningChangesAndCancelsOnlyItsOwnReassignments(t *testing.T) {
	// From level 3 on, even a reassignment with the same throttle as the drain is told apart from it.
	for level, throttle := range map[int32]int64{2: 100, 3: 7} {
		f := newFixture(t, 4)
		cluster := f.image.Cluster()
		cluster.Level = level
		f.write(metadata.Record{Cluster: &cluster})
		f.create(assigned("t", []int32{1, 2}, []int32{2, 3}, []int32{1, 2}, []int32{1, 2}))
		away, toward := f.reassignAt(throttle, TopicPartition{"t", 0}, 3, 2), f.reassignAt(throttle, TopicPartition{"t", 1}, 2, 1)
		require.NoError(t, f.decommission(1, false))
		later := f.reassignAt(throttle, TopicPartition{"t", 2}, 4, 2)
		refusals := f.drainOnce(1)
		require.Len(t, refusals, 2)
		require.ErrorIs(t, refusals[0], kerr.ReassignmentInProgress)
		require.Nil(t, refusals[1])
		own := metadata.TopicIDPartition{Topic: away.Key.Topic, Partition: 3}
		require.Equal(t, level == 3, f.image.Partition(own).Reassignment.Drain)

		_, err := Decommission(f.Draft, DecommissionRequest{Broker: 1, Throttle: 9})
		require.NoError(t, err)
		require.EqualValues(t, 9, f.image.Partition(own).Reassignment.Throttle)
		require.NoError(t, f.decommission(1, true))
		require.Equal(t, []int32{1, 2}, f.image.Partition(own).Replicas)
		for _, other := range []*metadata.Partition{away, toward, later} {
			require.Equal(t, other, f.image.Partition(other.Key), "level %d", level)
		}
	}
}

func TestANewFactorDoesNotReplaceAReassignment(t *testing.T) {
	f := newFixture(t, 4)
	key := f.partitionOn([]int32{1, 2})
	f.reassignAt(100, TopicPartition{"t", 0}, 3, 2)
	_, err := ReplicationFactorRequest(f.image, "t", 3)
	require.ErrorIs(t, err, kerr.ReassignmentInProgress)
	require.Empty(t, Plan(f.image, nil, PlanRequest{ReplicationFactors: map[metadata.TopicID]int{key.Topic: 3}}))
}

func TestAReassignmentKeepsItsThrottleThroughARepeatAndARemovalThatAddsNoCopy(t *testing.T) {
	f := newFixture(t, 4)
	key := f.partitionOn([]int32{1, 2})
	f.reassignAt(100, TopicPartition{"t", 0}, 3, 2)
	require.Nil(t, f.reassign(3, 2))
	require.EqualValues(t, 100, f.image.Partition(key).Reassignment.Throttle)
	f.kill(1)
	require.NoError(t, f.remove(1, false))
	require.EqualValues(t, 100, f.image.Partition(key).Reassignment.Throttle)
}
