package decide

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/metadata"
)

func withStore(t *testing.T, brokers int) *fixture {
	f := newFixtureAt(t, 3, brokers)
	_, err := RecordStore(f.Draft, metadata.RemoteStore{ID: 1, URL: "file:///a", State: metadata.StoreOwned})
	require.NoError(t, err)
	return f
}

func (f *fixture) commitRemote(leaderEpoch int32, log metadata.RemoteLog) error {
	_, err := CommitRemoteLog(f.Draft, RemoteLogChange{leaderEpoch, log})
	return err
}

func TestOnlyThePresentLeaderCommitsAnUploadAndOnlyOnce(t *testing.T) {
	f := withStore(t, 2)
	key := f.partitionOn([]int32{1, 2})
	require.NoError(t, f.commitRemote(0, metadata.RemoteLog{Key: key, Version: 1}))
	require.ErrorIs(t, f.commitRemote(0, metadata.RemoteLog{Key: key, Version: 1}), kerr.InvalidUpdateVersion)
	f.fence(1)
	require.ErrorIs(t, f.commitRemote(0, metadata.RemoteLog{Key: key, Version: 2}), kerr.NotLeaderForPartition)
	require.NoError(t, f.commitRemote(1, metadata.RemoteLog{Key: key, Version: 2}))
	_, err := DeleteTopics(f.Draft, []metadata.TopicID{key.Topic})
	require.NoError(t, err)
	require.Nil(t, f.image.RemoteLog(key))
}

func TestAnUploadCannotBringDeletedRecordsBack(t *testing.T) {
	f := withStore(t, 1)
	key := f.partitionOn([]int32{1}, "remote.storage.enable=true")
	_, err := RaiseRemoteStart(f.Draft, RemoteStart{Key: key, Offset: 70})
	require.NoError(t, err)
	require.NoError(t, f.commitRemote(0, metadata.RemoteLog{Key: key, Version: 1, Tiered: true, FirstBytes: 9, Copy: metadata.RemoteCopy{End: 50, TailEnd: 90}}))
	log := f.image.RemoteLog(key)
	require.Equal(t, metadata.RemoteCopy{Start: 70, End: 70, TailEnd: 90}, log.Copy)
	require.Zero(t, log.FirstBytes, "retention by size must not count the deleted segments")
}

func TestAClusterOwnsOneStore(t *testing.T) {
	f := withStore(t, 1)
	_, err := RecordStore(f.Draft, metadata.RemoteStore{ID: 2, URL: "file:///b", State: metadata.StoreOwned})
	require.NoError(t, err)
	require.Equal(t, uint64(2), f.image.OwnStore().ID)
	require.Equal(t, &metadata.RemoteStore{ID: 1, URL: "file:///a"}, f.image.RemoteStore(1))
}

func TestTieringIsRefusedWhereItCannotWorkOrWouldDeleteRecords(t *testing.T) {
	without := newFixtureAt(t, 3, 1)
	plain := without.image.Topic(without.partitionOn([]int32{1}).Topic)
	require.ErrorContains(t, without.alter(topicResource(plain.Name), "remote.storage.enable=true"), "cluster.remote.url")

	f := withStore(t, 1)
	key := f.partitionOn([]int32{1}, "remote.storage.enable=true", "retention.ms=1000")
	topic := topicResource(f.image.Topic(key.Topic).Name)
	require.NoError(t, f.commitRemote(0, metadata.RemoteLog{Key: key, Version: 1, Tiered: true}))
	for edit, cause := range map[string]string{
		"cleanup.policy=compact": "compacted topic", "local.retention.ms=1001": "keeps more", "local.retention.ms=-1": "keeps more",
		"remote.storage.enable=false": "remote.log.delete.on.disable", "remote.storage.enable": "remote.log.delete.on.disable",
	} {
		require.ErrorContains(t, f.alter(topic, edit), cause, edit)
	}
	require.True(t, f.image.RemoteLog(key).Tiered)
	require.NoError(t, f.alter(topic, "remote.storage.enable=false", "remote.log.delete.on.disable=true"))
	require.False(t, f.image.RemoteLog(key).Tiered)

	f.write(metadata.Record{RemoteLog: &metadata.RemoteLog{Key: key, Version: 3, Tiered: true}}) // A restore leaves it so.
	require.ErrorContains(t, f.alter(topic, "cleanup.policy=compact"), "only in an object store")
}

func TestAnUploadDoesNotStartTieringThatHasBeenTurnedOff(t *testing.T) {
	f := withStore(t, 1)
	key := f.partitionOn([]int32{1}, "remote.storage.enable=true")
	require.NoError(t, f.alter(topicResource("t"), "remote.storage.enable=false", "remote.log.delete.on.disable=true"))
	require.ErrorIs(t, f.commitRemote(0, metadata.RemoteLog{Key: key, Version: 1, Tiered: true}), kerr.InvalidUpdateVersion)
	require.NoError(t, f.commitRemote(0, metadata.RemoteLog{Key: key, Version: 1}))

	recovered := metadata.RemoteLog{Key: key, Version: 2, Tiered: true, ClusterEpoch: metadata.ClusterEpoch{Number: 1}}
	require.NoError(t, f.commitRemote(0, recovered), "the replicas may have left records to the store since the recovered metadata")
}

func TestAStoreThatMovesOrIsClaimedRemembersWhenItWasLeft(t *testing.T) {
	f := withStore(t, 1)
	f.write(metadata.Record{RemoteStore: &metadata.RemoteStore{ID: 2, URL: "file:///b", LeftIn: 40}})
	_, err := RestoreSource(f.Draft, RestoredSource{Stores: []metadata.RemoteStore{{ID: 2, URL: "file:///c"}}})
	require.NoError(t, err)
	moved := &metadata.RemoteStore{ID: 2, URL: "file:///c", LeftIn: 40}
	require.Equal(t, moved, f.image.RemoteStore(2))

	for _, claimed := range []metadata.RemoteStore{{ID: 2, URL: "file:///c"}, {ID: 3, URL: "file:///d"}} {
		claimed.State = metadata.StoreClaiming
		_, err = RecordStore(f.Draft, claimed)
		require.NoError(t, err)
	}
	require.Equal(t, moved, f.image.RemoteStore(2))
}

func TestARestoredTopicFitsTheClusterAndKeepsClientsAway(t *testing.T) {
	f := newFixtureAt(t, 3, 1)
	restored := RestoredTopic{
		ID: metadata.TopicID{1}, Source: metadata.TopicID{2}, LeaderEpoch: 500,
		Topic: NewTopic{Name: "t", Partitions: 2, ReplicationFactor: 3, Configs: pairs([]string{"remote.storage.enable=true"})},
		Logs:  []metadata.RemoteLog{{Key: metadata.TopicIDPartition{Partition: 1}, Tiered: true}, {Key: metadata.TopicIDPartition{Partition: 2}}},
	}
	for range 2 {
		refusals, err := RestoreTopics(f.Draft, []RestoredTopic{restored})
		require.NoError(t, err)
		require.Nil(t, refusals[0])
	}
	key := metadata.TopicIDPartition{Topic: restored.ID, Partition: 1}
	topic, partition := f.image.Topic(restored.ID), f.image.Partition(key)
	require.Equal(t, []any{int32(1), true, int32(500), true}, []any{topic.InitialReplicationFactor, topic.AwaitsOffsets(), partition.LeaderEpoch, partition.Mirror.Restoring()})
	require.True(t, f.image.RemoteLog(key).IsTiered())
	require.Nil(t, f.image.RemoteLog(metadata.TopicIDPartition{Topic: restored.ID, Partition: 2}))
	_, err := ReleaseRestoredTopics(f.Draft, []metadata.TopicID{restored.ID})
	require.NoError(t, err)
	require.False(t, f.image.Topic(restored.ID).AwaitsOffsets())

	for _, name := range []string{"__consumer_offsets", "__transaction_state", "__ikada_audit"} {
		internal := RestoredTopic{ID: metadata.TopicID{99}, Topic: NewTopic{Name: name, Partitions: 1, ReplicationFactor: 1}}
		refusals, err := RestoreTopics(f.Draft, []RestoredTopic{internal})
		require.NoError(t, err)
		require.NotNil(t, refusals[0], name)
		require.Nil(t, f.image.TopicNamed(name))
	}
}
