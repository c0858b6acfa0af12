package integration_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestMetadata(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "num.partitions=2")
	id := c.createTopic("known", 1).ID
	conn := c.dial(2)
	ask := func(request *kmsg.MetadataRequest) *kmsg.MetadataResponse {
		return call[*kmsg.MetadataResponse](conn, request)
	}

	t.Run("no topics means all in version 0, and null does later", func(t *testing.T) {
		none := []kmsg.MetadataRequestTopic{}
		require.Len(t, ask(&kmsg.MetadataRequest{Version: 0, Topics: none}).Topics, 1)
		require.Empty(t, ask(&kmsg.MetadataRequest{Version: 1, Topics: none}).Topics)
		require.Len(t, ask(&kmsg.MetadataRequest{Version: 1}).Topics, 1)
	})

	t.Run("topics are found by ID", func(t *testing.T) {
		topics := ask(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}, {TopicID: [16]byte{1}}, {TopicID: id}}}).Topics
		require.Len(t, topics, 2)
		require.Equal(t, "known", *topics[0].Topic)
		requireCode(t, kerr.UnknownTopicID, topics[1].ErrorCode)
		require.Nil(t, topics[1].Topic)
	})

	t.Run("a topic is created before the reply, on every broker", func(t *testing.T) {
		requireCode(t, kerr.UnknownTopicOrPartition, ask(metadataRequest(4, "fresh")).Topics[0].ErrorCode, "the client declined")
		topic := ask(metadataRequest(3, "fresh")).Topics[0]
		requireCode(t, nil, topic.ErrorCode)
		require.Len(t, topic.Partitions, 2)
		require.Len(t, topic.Partitions[0].ISR, 3)
		for _, broker := range c.running() {
			requireCode(t, nil, c.dial(broker).topic("fresh").ErrorCode)
		}
		requireCode(t, kerr.InvalidTopicException, ask(metadataRequest(3, "../etc")).Topics[0].ErrorCode)
	})

	t.Run("a topic made again has a new ID and no records", func(t *testing.T) {
		first := c.createTopic("again", 1).ID
		c.dial(conn.topic("again").Partitions[0].Leader).mustProduce("again", 0, batchOf("old"))
		_, err := kadm.NewClient(c.client()).DeleteTopic(testContext(t), "again")
		require.NoError(t, err)
		requireCode(t, kerr.UnknownTopicOrPartition, conn.topic("again").ErrorCode)
		second := c.createTopic("again", 1).ID
		require.NotEqual(t, first, second)
		require.NotZero(t, second)
		require.Zero(t, c.dial(conn.topic("again").Partitions[0].Leader).mustProduce("again", 0, batchOf("new")))
	})

	t.Run("the controller is a listed broker, and the cluster ID stays", func(t *testing.T) {
		before := ask(metadataRequest(12))
		require.NotEmpty(t, *before.ClusterID)
		c.stop(before.ControllerID)
		for _, broker := range c.running() {
			after := call[*kmsg.MetadataResponse](c.dial(broker), metadataRequest(12))
			require.Equal(t, *before.ClusterID, *after.ClusterID)
			require.Contains(t, []int32{after.Brokers[0].NodeID, after.Brokers[1].NodeID, after.Brokers[len(after.Brokers)-1].NodeID}, after.ControllerID)
		}
	})
}

func TestAMissingTopicIsRefusedAtOnceWithoutAutoCreation(t *testing.T) {
	t.Parallel()
	conn := newCluster(t, 1, "auto.create.topics.enable=false").dial(1)
	requireCode(t, kerr.UnknownTopicOrPartition, call[*kmsg.MetadataResponse](conn, metadataRequest(1, "missing")).Topics[0].ErrorCode)
	requireCode(t, kerr.UnknownTopicOrPartition, conn.produce(produceRequest("missing", 0, batchOf("a"))).ErrorCode)
	longPoll := fetchRequest("missing", 0)
	longPoll.MaxWaitMillis = 1 << 30
	requireCode(t, kerr.UnknownTopicOrPartition, conn.fetch(longPoll)[0].ErrorCode)
	requireCode(t, kerr.UnknownTopicOrPartition, conn.listOffset(7, "missing", -1).ErrorCode)
}

func TestLeaderEpochsSurviveRestartsAndLocateTheirEnds(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.createTopic("t", 1)
	first := c.dial(1).topic("t").Partitions[0].LeaderEpoch
	c.dial(1).mustProduce("t", 0, batchOf("a", "b"))
	c.stop(1)
	c.start(1)
	conn := c.dial(1)
	second := conn.topic("t").Partitions[0].LeaderEpoch
	require.Greater(t, second, first)
	conn.mustProduce("t", 0, batchOf("c"))

	endOf := func(current, epoch int32) kmsg.OffsetForLeaderEpochResponseTopicPartition {
		return call[*kmsg.OffsetForLeaderEpochResponse](conn, &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: current, LeaderEpoch: epoch}}},
		}}).Topics[0].Partitions[0]
	}
	require.EqualValues(t, 2, endOf(second, first).EndOffset)
	require.EqualValues(t, 3, endOf(-1, second).EndOffset)
	require.EqualValues(t, -1, endOf(-1, second+1).EndOffset)
	requireCode(t, kerr.FencedLeaderEpoch, endOf(first, first).ErrorCode)
	requireCode(t, kerr.UnknownLeaderEpoch, endOf(second+1, first).ErrorCode)

	request := fetchRequest("t", 3)
	request.Topics[0].Partitions[0].LastFetchedEpoch = first
	diverging := conn.fetch(request)[0].DivergingEpoch
	require.Equal(t, [2]int64{int64(first), 2}, [2]int64{int64(diverging.Epoch), diverging.EndOffset})
}
