package decide

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (w *fixture) planPartitions(growth NewPartitions) []PlannedPartitions {
	planned, err := PlanPartitions(w.Draft, []NewPartitions{growth})
	require.NoError(w.t, err)
	return planned
}

func (w *fixture) createPartitions(planned []PlannedPartitions) *kafkaerr.Error {
	refusals, err := CreatePartitions(w.Draft, planned)
	require.NoError(w.t, err)
	return refusals[0]
}

func TestBadGrowthIsRefused(t *testing.T) {
	w := newFixture(t, 3)
	w.partitionOn([]int32{1, 2})
	w.create(assigned(internaltopic.Offsets, []int32{1}))
	for _, test := range []struct {
		growth NewPartitions
		want   *kerr.Error
	}{
		{NewPartitions{"missing", 2, nil}, kerr.UnknownTopicOrPartition},
		{NewPartitions{internaltopic.Offsets, 2, nil}, kerr.InvalidRequest},
		{NewPartitions{"t", 1, nil}, kerr.InvalidPartitions},
		{NewPartitions{"t", -1 << 31, nil}, kerr.InvalidPartitions},
		{NewPartitions{"t", 1 << 30, nil}, kerr.InvalidPartitions},
		{NewPartitions{"t", 2, [][]int32{}}, kerr.InvalidReplicaAssignment},
		{NewPartitions{"t", 2, [][]int32{{1}}}, kerr.InvalidReplicaAssignment},
		{NewPartitions{"t", 2, [][]int32{{1, 9}}}, kerr.InvalidReplicaAssignment},
	} {
		require.ErrorIs(t, w.createPartitions(w.planPartitions(test.growth)), test.want, test.growth)
	}
	require.Equal(t, 2, w.image.PartitionCount())
}

func TestGrowthIsSafeToRepeatButLosesToARival(t *testing.T) {
	w := newFixture(t, 3)
	w.partitionOn([]int32{1})
	own, rival := w.planPartitions(NewPartitions{"t", 2, [][]int32{{2}}}), w.planPartitions(NewPartitions{"t", 2, [][]int32{{3}}})
	require.Nil(t, w.createPartitions(own))
	require.Nil(t, w.createPartitions(own))
	require.ErrorIs(t, w.createPartitions(rival), kerr.InvalidPartitions)
	require.EqualValues(t, 2, w.image.TopicNamed("t").PartitionCount)
}

func TestATopicThatGrowsKeepsItsLeadersEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := rapid.IntRange(1, 6).Draw(t, "brokers")
		w, count := newFixture(t, brokers), int32(1)
		w.create(NewTopic{Name: "t", Partitions: count, ReplicationFactor: int16(rapid.IntRange(1, brokers).Draw(t, "factor"))})
		for _, more := range rapid.SliceOfN(rapid.Int32Range(1, 9), 1, 4).Draw(t, "steps") {
			count += more
			require.Nil(t, w.createPartitions(w.planPartitions(NewPartitions{Topic: "t", Count: count})))
			for broker := range w.image.Brokers() {
				require.InDelta(t, float64(count)/float64(brokers), w.image.Load(broker.ID).Preferred, 0.99)
			}
		}
	})
}
