package recovery

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

func backupWith(partition metadata.Partition) raftfsm.Backup {
	image, _ := metadata.NewImage().Apply(90, []metadata.Record{
		{Cluster: &metadata.Cluster{ID: "k", Level: 1, InitialBrokers: 3, NextProducerID: 5000}},
		{Broker: &metadata.Broker{ID: 1, Node: "a", Epoch: 80, State: metadata.Live, Draining: true}},
		{RemovedBroker: &metadata.RemovedBroker{ID: 9, Node: "z"}},
		{Topic: &metadata.Topic{ID: partition.Key.Topic, Name: "t", PartitionCount: 1}},
		{Partition: &partition},
		{DeletedTopic: &metadata.DeletedTopic{ID: metadata.TopicID{2}, Name: "gone", Pending: []int32{1}}},
	})
	return raftfsm.Backup{Image: image, Term: 4}
}

var key = metadata.TopicIDPartition{Topic: metadata.TopicID{1}}

func TestRecoveredMetadataTrustsNoCopyAndDeletesNone(t *testing.T) {
	old := backupWith(metadata.Partition{
		Key: key, Replicas: []int32{1, 2}, Leader: 1, LeaderEpoch: 3, PartitionEpoch: 8, ISR: []int32{1}, ELR: []int32{2}, MinISR: 2, RemovedReplicas: []int32{3},
	})
	clusterEpoch := metadata.ClusterEpoch{Number: 1, ID: "g"}
	recovered, err := newEpochMetadata(old, newEpoch{clusterEpoch: clusterEpoch, level: 1, added: []int32{4}, now: time.Unix(0, 0)})
	require.NoError(t, err)
	image := recovered.Image
	leaderEpoch := image.Partition(key).LeaderEpoch
	require.GreaterOrEqual(t, leaderEpoch, int32(1_000_003))
	require.Equal(t, &metadata.Partition{
		Key: key, Replicas: []int32{1, 2}, Leader: metadata.NoBroker, LeaderEpoch: leaderEpoch, PartitionEpoch: 1_000_008, MinISR: 2, Recovering: true,
	}, image.Partition(key))
	require.Equal(t, metadata.Cluster{ID: "k", Level: 1, NextProducerID: 5000 + 1<<32, Epoch: clusterEpoch}, image.Cluster())
	require.Equal(t, &metadata.Broker{ID: 1, Node: "a", Epoch: 90 + 1<<32, PendingLogReport: true}, image.Broker(1))
	require.True(t, image.Broker(4).PendingLogReport)
	require.NotNil(t, image.RemovedBroker("z"))
	require.Nil(t, image.DeletedTopic(metadata.TopicID{2}))
	require.EqualValues(t, 1_000_004, recovered.Term)
}

func TestARecoveryRefusesAnEpochThatWouldWrap(t *testing.T) {
	_, err := newEpochMetadata(backupWith(metadata.Partition{Key: key, PartitionEpoch: math.MaxInt32 - 5}), newEpoch{clusterEpoch: metadata.ClusterEpoch{Number: 1}, level: 1, now: time.Now()})
	require.ErrorContains(t, err, "leaves no room")
}

// Replicas take records of the same epoch and offset for the same records.
func TestIndependentRecoveriesDoNotShareLeaderEpochs(t *testing.T) {
	var epochs []float64
	for _, id := range []string{"aaaaaaaa", "aaaaaaab"} {
		recovered, err := newEpochMetadata(backupWith(metadata.Partition{Key: key}), newEpoch{clusterEpoch: metadata.ClusterEpoch{Number: 1, ID: id}, level: 1, now: time.Now()})
		require.NoError(t, err)
		epochs = append(epochs, float64(recovered.Image.Partition(key).LeaderEpoch))
	}
	require.Greater(t, math.Abs(epochs[0]-epochs[1]), 1000.0)
}

func TestARecoveryKeepsLinksAndPausesThoseThatStillCopy(t *testing.T) {
	mirror := &metadata.PartitionMirror{State: metadata.MirrorCopying, Truncation: metadata.Truncation{LeaderEpoch: 2, Offset: 7}}
	old := backupWith(metadata.Partition{Key: key, Mirror: mirror})
	active, ended := metadata.Link{Name: "active", ID: 1, Credentials: []byte("sealed")}, metadata.Link{Name: "ended", ID: 2, Ended: true}
	old.Image, _ = old.Image.Apply(91, []metadata.Record{{Link: new(active)}, {Link: new(ended)}})
	recovered, err := newEpochMetadata(old, newEpoch{clusterEpoch: metadata.ClusterEpoch{Number: 1}, level: 3, now: time.Now()})
	require.NoError(t, err)
	active.Paused = true
	require.Equal(t, []any{&active, &ended, mirror}, []any{recovered.Image.Link("active"), recovered.Image.Link("ended"), recovered.Image.Partition(key).Mirror})
}

func TestAClusterThatIsRecoveredWithoutRecordsLeavesTheStoreAlone(t *testing.T) {
	old := backupWith(metadata.Partition{Key: key})
	old.Image, _ = old.Image.Apply(91, []metadata.Record{{RemoteStore: &metadata.RemoteStore{ID: 1, State: metadata.StoreOwned}}})
	for _, empty := range []bool{false, true} {
		recovered, err := newEpochMetadata(old, newEpoch{clusterEpoch: metadata.ClusterEpoch{Number: 1}, level: 3, startsEmpty: empty, now: time.Now()})
		require.NoError(t, err)
		require.Equal(t, !empty, recovered.Image.OwnStore().Writable())
	}
}

func TestARecoveryDoesNotGiveTheTrailAUsersTopicFromAnEarlierLevel(t *testing.T) {
	old := backupWith(metadata.Partition{Key: key})
	old.Image, _ = old.Image.Apply(91, []metadata.Record{{Topic: &metadata.Topic{ID: metadata.TopicID{3}, Name: internaltopic.Audit}}})
	for _, level := range []int32{version.LevelAudit - 1, version.LevelAudit} {
		recovered, err := newEpochMetadata(old, newEpoch{clusterEpoch: metadata.ClusterEpoch{Number: 1}, level: level, now: time.Now()})
		require.NoError(t, err)
		require.Equal(t, level < version.LevelAudit, recovered.Image.TopicNamed(internaltopic.Audit) != nil)
		require.NotNil(t, recovered.Image.TopicNamed("t"))
	}
}
