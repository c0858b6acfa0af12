package decide

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// reportDirs gives a broker one log directory in each of the states.
func (f *fixture) reportDirs(id int32, states ...metadata.LogDirState) {
	var report metadata.LogDirReport
	for _, state := range states {
		report.LogDirs = append(report.LogDirs, metadata.LogDir{Path: "/" + state.String(), State: state})
	}
	_, err := ReportLogDirs(f.Draft, ReportLogDirsRequest{f.process(id), report})
	require.NoError(f.t, err)
}

func TestNewReplicasAvoidBrokersWithoutRoom(t *testing.T) {
	t.Parallel()
	f := newFixtureAt(t, version.LevelLogDirs, 5)
	f.reportDirs(1, metadata.LogDirFailed, metadata.LogDirFull)
	f.reportDirs(2, metadata.LogDirFull, metadata.LogDirOnline)
	_, err := ReportLogDirs(f.Draft, ReportLogDirsRequest{f.process(3), metadata.LogDirReport{CreateFailure: "no inodes"}})
	require.NoError(t, err)
	for partition := range f.image.PartitionsOf(f.create(NewTopic{Name: "t", Partitions: 20, ReplicationFactor: 3})[0].ID) {
		require.ElementsMatch(t, []int32{2, 4, 5}, partition.Replicas)
	}

	refusals, err := Reassign(f.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: TopicPartition{"t", 0}, Target: []int32{1, 2, 4}}}})
	require.NoError(t, err)
	require.EqualError(t, refusals[0], "the partition is assigned to broker 1, which has no room for another partition: its log directory /full is full")
	for _, planned := range Plan(f.image, nil, PlanRequest{Rebalance: true}) {
		require.NotContains(t, planned.Target, int32(1))
	}
}

func TestPartitionsThatFullDisksWouldKeepFromTakingWritesAreRefused(t *testing.T) {
	t.Parallel()
	f := newFixtureAt(t, version.LevelLogDirs, 3)
	topic := func(name string) NewTopic { return NewTopic{Name: name, Partitions: 6, ReplicationFactor: unset} }
	f.reportDirs(1, metadata.LogDirFull)
	created := f.create(topic("t"))[0]
	require.Nil(t, created.Refusal)
	for partition := range f.image.PartitionsOf(created.ID) {
		require.NotEqualValues(t, 1, partition.Leader)
	}
	require.ErrorIs(t, f.create(assigned("alone", []int32{1}))[0].Refusal, kerr.KafkaStorageError)

	f.reportDirs(2, metadata.LogDirFull)
	require.ErrorContains(t, f.create(topic("u"))[0].Refusal, "has no room for another partition: its log directory /full is full")
	planned, err := PlanPartitions(f.Draft, []NewPartitions{{Topic: "t", Count: 7}})
	require.NoError(t, err)
	require.ErrorIs(t, planned[0].Refusal, kerr.KafkaStorageError)
	require.Nil(t, f.create(topic("__consumer_offsets"))[0].Refusal)
}

func TestANewTopicsSettingsHaveTheSameLimitAsChangedOnes(t *testing.T) {
	t.Parallel()
	topic := assigned("t", []int32{1})
	topic.Configs = map[string]string{"leader.replication.throttled.replicas": strings.Repeat("0:1,", maxSettingBytes/4) + "10:1"}
	require.ErrorContains(t, newFixture(t, 1).create(topic)[0].Refusal, "and the limit is 32767")
}

func TestAPartitionsDirectoryNameFitsTheFileSystem(t *testing.T) {
	t.Parallel()
	name := strings.Repeat("n", maxTopicNameLength)
	require.NoError(t, checkDirName(name, 100_000))
	require.ErrorIs(t, checkDirName(name, 100_001), kerr.InvalidPartitions)
}
