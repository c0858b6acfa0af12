package integration_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
)

// awaitFreeConnectionSlot waits until broker 1 serves a new connection.
func (c *cluster) awaitFreeConnectionSlot() {
	c.t.Helper()
	eventually.True(c.t, "a new connection is served", func() bool {
		conn := c.dial(1)
		defer conn.Close()
		return conn.answers(&kmsg.ApiVersionsRequest{})
	})
}

func TestConnectionsFromOneAddressAreLimited(t *testing.T) {
	t.Parallel()
	for _, settings := range [][]string{{"max.connections.per.ip=2"}, {"max.connections.per.ip=0", "max.connections.per.ip.overrides=10.0.0.1:9,127.0.0.1:2"}} {
		c := newCluster(t, 1, settings...)
		first := c.dial(1)
		advertised(first)
		advertised(c.dial(1))
		c.dial(1).requireClosed()
		c.awaitLog(`client:127.0.0.1:.*max.connections.per.ip`)
		require.NoError(t, first.Close())
		c.awaitFreeConnectionSlot()
	}
}

func TestAHalfFrameDoesNotKeepAConnection(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "connections.max.idle.ms=100")
	conn := c.dial(1)
	conn.write(conn.frame(metadataRequest(1))[:9])
	conn.requireClosed()
	c.awaitLog(`client:127.0.0.1:.*has stalled`)
}

func TestARequestThatWouldDecodeToTooMuchIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	conn := c.dial(1)
	require.Len(t, call[*kmsg.DescribeGroupsResponse](conn, &kmsg.DescribeGroupsRequest{Version: 5, Groups: make([]string, 200_000)}).Groups, 1)
	conn.send(&kmsg.DescribeGroupsRequest{Version: 5, Groups: make([]string, 1_000_000)})
	conn.requireClosed()
	c.awaitLog(`client_id:raw.*DescribeGroups has so many parts`)
}

func TestAPartitionRefusesProducersPastItsLimit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "cluster.max.producers.per.partition=2")
	c.createTopic("orders", 1)
	conn := c.dial(1)
	send := func(producer int64, sequence int32) int16 {
		return conn.produce(produceRequest("orders", 0, editBatch(t, batchOf("a"), func(b *kmsg.RecordBatch) {
			b.ProducerID, b.ProducerEpoch, b.FirstSequence = producer, 0, sequence
		}))).ErrorCode
	}
	requireCode(t, nil, send(1, 0))
	requireCode(t, nil, send(2, 0))
	requireCode(t, kerr.PolicyViolation, send(3, 0))
	requireCode(t, nil, send(1, 1))
	conn.mustProduce("orders", 0, batchOf("without an ID"))
	c.awaitLog(`client_id:raw.*cluster.max.producers.per.partition`)
}

func TestGroupsPastTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "offsets.topic.num.partitions=1", "cluster.max.groups.per.partition=1")
	c.createTopic("orders", 1)
	commit := func(group string) kmsg.Request {
		return testrequest.New(kmsg.OffsetCommit, 9, testrequest.Names{Topic: "orders", Group: group})
	}
	c.mustRequest(commit("first"))
	join := &kmsg.JoinGroupRequest{Version: 5, Group: "second", SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 10_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}}}
	heartbeat := &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "second", MemberID: "member", RebalanceTimeoutMillis: 10_000,
		SubscribedTopicNames: []string{"orders"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{}}
	for _, request := range []kmsg.Request{commit("second"), join, heartbeat} {
		c.logs.TakeAll()
		require.Equal(t, []int16{kerr.PolicyViolation.Code}, testrequest.ErrorCodes(call[kmsg.Response](c.dial(1), request)))
		c.awaitLog(`127.0.0.1.*cluster.max.groups.per.partition`)
	}
	c.mustRequest(commit("first"))
}

func TestTransactionalIDsPastTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "transaction.state.log.num.partitions=1", "cluster.max.transactional.ids.per.partition=1")
	claim := func(id string) kmsg.Request {
		return &kmsg.InitProducerIDRequest{Version: 4, TransactionalID: &id, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
	}
	c.mustRequest(claim("first"))
	requireCode(t, kerr.PolicyViolation, call[*kmsg.InitProducerIDResponse](c.dial(1), claim("second")).ErrorCode)
	c.awaitLog(`127.0.0.1.*cluster.max.transactional.ids.per.partition`)
	c.mustRequest(claim("first"))
}

func TestAPartitionThatIsNamedOftenIsCommittedAndFetchedOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "offsets.topic.num.partitions=1")
	c.createTopic("orders", 1)
	commit := &kmsg.OffsetCommitRequest{Group: "readers", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "orders"}}}
	for offset := range int64(1000) {
		commit.Topics[0].Partitions = append(commit.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Offset: offset, Metadata: new("note")})
	}
	c.mustRequest(commit)
	conn := c.dial(1)
	require.EqualValues(t, 1, conn.fetch(fetchRequest("__consumer_offsets", 0))[0].HighWatermark)
	fetched := call[*kmsg.OffsetFetchResponse](conn, &kmsg.OffsetFetchRequest{Version: 7, Group: "readers",
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: make([]int32, 1000)}}}).Topics[0].Partitions
	require.Len(t, fetched, 1)
	require.EqualValues(t, 999, fetched[0].Offset)
}

func TestAFetchSessionWithTooManyUnknownTopicsIsClosed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	conn, request := c.dial(1), fetchRequest("absent", 0)
	request.SessionEpoch = 0
	id := call[*kmsg.FetchResponse](conn, request).SessionID
	require.NotZero(t, id)
	request = fetchRequest(strings.Repeat("x", 32_000), make([]int64, 40)...)
	request.SessionID, request.SessionEpoch = id, 1
	require.Zero(t, call[*kmsg.FetchResponse](conn, request).SessionID)
	request.SessionEpoch = 2
	requireCode(t, kerr.FetchSessionIDNotFound, call[*kmsg.FetchResponse](conn, request).ErrorCode)
}

func TestTagsInsideATaggedFieldCountTowardsTheDecodedSize(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	conn, request := c.dial(1), fetchRequest("", 0)
	request.Version, request.ReplicaState.ID = 15, 5
	for tag := range uint32(200_000) {
		request.ReplicaState.UnknownTags.Set(tag, nil)
	}
	conn.send(request)
	conn.requireClosed()
	c.awaitLog("Fetch has so many parts")
}

func TestClientsThatLeaveLargeRepliesUnreadAreClosed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	request := &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: 9, CoordinatorKeys: slices.Repeat([]string{strings.Repeat("x", 80)}, 100_000)}
	for range 6 {
		c.dial(1).send(request)
	}
	c.awaitLog("slow to read a large reply.*127.0.0.1")
	require.Len(t, call[*kmsg.FindCoordinatorResponse](c.dial(1), &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: 9, CoordinatorKeys: make([]string, 50_000)}).Coordinators, 50_000)
}
