package decide

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (f *fixture) planPartitions(request NewPartitions) []PlannedPartitions {
	planned, err := PlanPartitions(f.Draft, []NewPartitions{request})
	require.NoError(f.t, err)
	return planned
}

func (f *fixture) createPartitions(planned []PlannedPartitions) *kafkaerr.Error {
	refusals, err := CreatePartitions(f.Draft, planned)
	require.NoError(f.t, err)
	return refusals[0]
}

func TestBadNewPartitionsAreRefused(t *testing.T) {
	f := newFixture(t, 3)
	f.partitionOn([]int32{1, 2})
	f.create(assigned(internaltopic.Offsets, []int32{1}))
	for _, test := range []struct {
		request NewPartitions
		want    *kerr.Error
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
		require.ErrorIs(t, f.createPartitions(f.planPartitions(test.request)), test.want, test.request)
	}
	require.Equal(t, 2, f.image.PartitionCount())
}

func TestCreatingPartitionsIsSafeToRepeatButLosesToAConcurrentRequest(t *testing.T) {
	f := newFixture(t, 3)
	f.partitionOn([]int32{1})
	own, rival := f.planPartitions(NewPartitions{"t", 2, [][]int32{{2}}}), f.planPartitions(NewPartitions{"t", 2, [][]int32{{3}}})
	require.Nil(t, f.createPartitions(own))
	require.Nil(t, f.createPartitions(own))
	require.ErrorIs(t, f.createPartitions(rival), kerr.InvalidPartitions)
	require.EqualValues(t, 2, f.image.TopicNamed("t").PartitionCount)
}

func TestATopicThatGrowsKeepsItsLeadersEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := rapid.IntRange(1, 6).Draw(t, "brokers")
		f, count := newFixture(t, brokers), int32(1)
		f.create(NewTopic{Name: "t", Partitions: count, ReplicationFactor: int16(rapid.IntRange(1, brokers).Draw(t, "factor"))})
		for _, more := range rapid.SliceOfN(rapid.Int32Range(1, 9), 1, 4).Draw(t, "steps") {
			count += more
			require.Nil(t, f.createPartitions(f.planPartitions(NewPartitions{Topic: "t", Count: count})))
			for broker := range f.image.Brokers() {
				require.InDelta(t, float64(count)/float64(brokers), f.image.Load(broker.ID).Preferred, 0.99)
			}
		}
	})
}
