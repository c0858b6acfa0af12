package integration_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// newRackCluster starts three brokers in the racks r1 to r3, with a topic "t" of one partition that broker 1 leads.
func newRackCluster(t *testing.T, settings ...string) *cluster {
	c := prepareCluster(t, 3, settings...)
	for id, own := range c.settings {
		own["broker.rack"] = fmt.Sprint("r", id)
	}
	o := c.startAll().adminClient()
	o.createOn("t", []int32{1, 2, 3})
	o.awaitPartition("t", 1, 1, 2, 3)
	return c
}

// fetchInRack reads the first partition of "t", and waits until there is something to say.
func fetchInRack(rack string, offset int64) *kmsg.FetchRequest {
	request := fetchRequest("t", offset)
	request.Rack, request.MaxWaitMillis = rack, forever
	return request
}

// awaitFollowerServes waits until the leader names a follower for an offset, and the follower has its records.
func (c *cluster) awaitFollowerServes(id int32, offset int64) {
	leader, follower, request := c.dial(1), c.dial(id), fetchInRack(fmt.Sprint("r", id), offset)
	eventually.True(c.t, "the follower serves", func() bool {
		return leader.fetch(request)[0].PreferredReadReplica == id && len(follower.fetch(request)[0].RecordBatches) > 0
	})
}

func TestFetchFromAFollower(t *testing.T) {
	t.Parallel()
	c := newRackCluster(t)
	leader, follower := c.dial(1), c.dial(2)
	leader.mustProduce("t", 0, batchOf("a"))
	c.awaitFollowerServes(2, 0)

	t.Run("the leader names the follower at once, and sends no records", func(t *testing.T) {
		p := leader.fetch(fetchInRack("r2", 0))[0]
		require.Empty(t, p.RecordBatches)
		require.Equal(t, []int64{0, 2, 1}, []int64{int64(p.ErrorCode), int64(p.PreferredReadReplica), p.HighWatermark})
	})

	t.Run("the leader serves its own rack, an unknown one and none", func(t *testing.T) {
		for _, rack := range []string{"r1", "elsewhere", ""} {
			p := leader.fetch(fetchInRack(rack, 0))[0]
			require.EqualValues(t, -1, p.PreferredReadReplica)
			require.Equal(t, []string{"a"}, valuesIn(t, p.RecordBatches))
		}
	})

	t.Run("a session repeats the follower's name until the consumer goes", func(t *testing.T) {
		request := fetchInRack("r2", 0)
		request.SessionEpoch = 0
		request.SessionID, request.SessionEpoch, request.Topics = call[*kmsg.FetchResponse](leader, request).SessionID, 1, nil
		require.EqualValues(t, 2, leader.fetch(request)[0].PreferredReadReplica)
	})

	t.Run("a consumer that keeps coming back is made to ask for metadata", func(t *testing.T) {
		request := fetchInRack("r2", 0)
		request.SessionEpoch = 0
		request.SessionID, request.Topics = call[*kmsg.FetchResponse](leader, request).SessionID, nil
		var codes []int16
		for range 4 {
			request.SessionEpoch++
			codes = append(codes, leader.fetch(request)[0].ErrorCode)
		}
		require.Equal(t, []int16{0, 0, kerr.ReplicaNotAvailable.Code, 0}, codes)
	})

	t.Run("only the leader calls an offset out of range or diverged", func(t *testing.T) {
		for _, offset := range []int64{-1, 99} {
			p := follower.fetch(fetchInRack("r2", offset))[0]
			requireCode(t, nil, p.ErrorCode)
			require.EqualValues(t, 1, p.PreferredReadReplica)
			requireCode(t, kerr.OffsetOutOfRange, leader.fetch(fetchInRack("r2", offset))[0].ErrorCode)
		}
		request := fetchInRack("r2", 1)
		request.Topics[0].Partitions[0].LastFetchedEpoch = 7
		require.EqualValues(t, 1, follower.fetch(request)[0].PreferredReadReplica)
	})

	t.Run("a follower serves no consumer outside its rack", func(t *testing.T) {
		requireCode(t, kerr.NotLeaderForPartition, follower.fetch(fetchInRack("", 0))[0].ErrorCode)
		require.EqualValues(t, 1, follower.fetch(fetchInRack("r3", 0))[0].PreferredReadReplica)
	})

	t.Run("a follower checks the version and the leader epoch", func(t *testing.T) {
		request := fetchInRack("r2", 0)
		request.Version = 10
		requireCode(t, kerr.NotLeaderForPartition, follower.fetch(request)[0].ErrorCode)
		request.Version, request.Topics[0].Partitions[0].CurrentLeaderEpoch = 11, 7
		requireCode(t, kerr.UnknownLeaderEpoch, follower.fetch(request)[0].ErrorCode)
	})

	t.Run("a follower holds back open transactions and lists aborted ones", func(t *testing.T) {
		producer, ctx := c.client(kgo.TransactionalID("x"), kgo.DefaultProduceTopic("t")), testContext(t)
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord("aborted")).FirstErr())
		request := fetchInRack("r2", 1)
		require.Equal(t, []string{"aborted"}, valuesIn(t, follower.fetch(request)[0].RecordBatches))
		request.IsolationLevel, request.MaxWaitMillis = 1, 0
		p := follower.fetch(request)[0]
		require.Empty(t, p.RecordBatches)
		require.Equal(t, []int64{1, 2}, []int64{p.LastStableOffset, p.HighWatermark})

		request.MaxWaitMillis = forever
		follower.send(request)
		require.NoError(t, producer.EndTransaction(ctx, kgo.TryAbort))
		p = fetchedPartitions(receive[*kmsg.FetchResponse](follower, request))[0]
		require.EqualValues(t, 3, p.LastStableOffset)
		require.Len(t, p.AbortedTransactions, 1)
	})
}

func TestMetricsShowReadsFromFollowers(t *testing.T) {
	t.Parallel()
	c := newRackCluster(t)
	leader, follower := c.dial(1), c.dial(2)
	leader.mustProduce("t", 0, batchOf("a"))
	c.awaitFollowerServes(2, 0)
	size := len(leader.fetch(fetchInRack("r1", 0))[0].RecordBatches)
	require.EqualValues(t, size, c.total("ikada_follower_read_bytes_total"), "the leader's own read does not count")
	require.Positive(t, c.total(`ikada_fetch_redirects_total{to="follower"}`))

	const sentBack = `ikada_fetch_redirects_total{to="leader"}`
	before := c.total(sentBack)
	follower.fetch(fetchInRack("r2", 99))
	require.Equal(t, before+1, c.total(sentBack))
}

func TestTheLeaderSelectorKeepsConsumersAtTheLeader(t *testing.T) {
	t.Parallel()
	c := newRackCluster(t, "replica.selector.class=org.apache.kafka.common.replica.LeaderSelector")
	leader := c.dial(1)
	leader.mustProduce("t", 0, batchOf("a"))
	p := leader.fetch(fetchInRack("r2", 0))[0]
	require.EqualValues(t, -1, p.PreferredReadReplica)
	require.Equal(t, []string{"a"}, valuesIn(t, p.RecordBatches))
}

// bytesByBroker counts what a franz-go client has read from each broker, headers included.
type bytesByBroker struct {
	sync.Mutex
	read map[int32]int
}

func (b *bytesByBroker) OnBrokerE2E(broker kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	b.Lock()
	defer b.Unlock()
	if key == kmsg.Fetch.Int16() {
		b.read[broker.NodeID] += e2e.BytesRead
	}
}

// takeShareOf returns one broker's share of the bytes since the last call.
func (b *bytesByBroker) takeShareOf(id int32) float64 {
	b.Lock()
	defer b.Unlock()
	defer clear(b.read)
	return float64(b.read[id]) / float64(b.read[1]+b.read[2]+b.read[3])
}

func TestAConsumerReadsInItsRackAndOutlivesThatBroker(t *testing.T) {
	t.Parallel()
	c := newRackCluster(t, "auto.leader.rebalance.enable=false")
	traffic, ctx := &bytesByBroker{read: map[int32]int{}}, testContext(t)
	producer := c.client(kgo.DefaultProduceTopic("t"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	produce := func() {
		require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord(strings.Repeat("x", 50_000))).FirstErr())
	}
	produce()
	c.awaitFollowerServes(2, 0)
	consumer, next := c.client(kgo.ConsumeTopics("t"), kgo.Rack("r2"), kgo.WithHooks(traffic)), int64(0)
	consumeOne := func() {
		fetches := consumer.PollRecords(ctx, 1)
		require.NoError(t, fetches.Err())
		require.Equal(t, next, fetches.Records()[0].Offset)
		next++
	}
	consumeOne()
	shareOfRack := func() float64 {
		for range 5 {
			produce()
			consumeOne()
		}
		return traffic.takeShareOf(2)
	}
	require.Greater(t, shareOfRack(), 0.99)

	for _, end := range []func(int32){c.kill, c.stop} {
		end(2)
		require.Less(t, shareOfRack(), 0.01)
		c.start(2)
		eventually.True(t, "the consumer returns to its rack", func() bool { return shareOfRack() > 0.99 })
	}

	o := c.adminClient()
	require.NoError(t, o.reassign("t", 1, 3))
	o.awaitNoReassignments()
	eventually.True(t, "the consumer leaves the replica that was removed", func() bool { return shareOfRack() < 0.01 })
}
