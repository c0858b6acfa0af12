package integration_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const produceRate, fetchRate = "producer_byte_rate", "consumer_byte_rate"

// setQuota removes the limit for a rate of 0.
func (c *cluster) setQuota(entityType, name, key string, rate float64) kadm.AlteredClientQuota {
	c.t.Helper()
	altered, err := kadm.NewClient(c.client()).AlterClientQuotas(testContext(c.t), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: entityType, Name: &name}}, Ops: []kadm.AlterClientQuotaOp{{Key: key, Value: rate, Remove: rate == 0}},
	}})
	require.NoError(c.t, err)
	return altered[0]
}

// produceBytes returns how long the broker tells the producer to wait.
func (c *rawConn) produceBytes(topic string, size int) time.Duration {
	c.t.Helper()
	response := call[*kmsg.ProduceResponse](c, produceRequest(topic, 0, batchOf(strings.Repeat("x", size))))
	requireCode(c.t, nil, response.Topics[0].Partitions[0].ErrorCode)
	return time.Duration(response.ThrottleMillis) * time.Millisecond
}

func TestAProducerPastItsQuotaIsAnsweredAndThenNotRead(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "quota.window.num=2")
	c.createTopic("t", 1)
	require.NoError(t, c.setQuota("client-id", "raw", produceRate, 100_000).Err)
	conn, began := c.dial(1), time.Now()
	require.InDelta(t, 500*time.Millisecond, conn.produceBytes("t", 150_000), float64(5*time.Millisecond), "a second's worth passes at once")
	conn.produceBytes("t", 1)
	require.GreaterOrEqual(t, time.Since(began), 500*time.Millisecond)
	require.GreaterOrEqual(t, c.total(`ikada_throttled_seconds_total{quota="produce"}`), 0.5)

	require.NoError(t, c.setQuota("client-id", "raw", produceRate, 10).Err)
	require.Greater(t, c.dial(1).produceBytes("t", 50_000), time.Hour)
	require.Greater(t, c.dial(1).produceBytes("t", 1), time.Hour, "another connection shares the quota bucket")
	c.write(numbered("t", 1, 1)...) // under another client ID
	require.NoError(t, c.setQuota("client-id", "raw", produceRate, 0).Err)
	require.Zero(t, c.dial(1).produceBytes("t", 500_000))
	c.stop(1) // which waits for no muted connection
}

func TestAProducerThatAsksForNoAnswerAndHangsUpIsSlowedAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "quota.window.num=2")
	c.createTopic("t", 1)
	require.NoError(t, c.setQuota("user", "ANONYMOUS", produceRate, 1000).Err)
	large, small := produceRequest("t", 0, batchOf(strings.Repeat("x", 2500))), produceRequest("t", 0, batchOf("x"))
	large.Acks, small.Acks = 0, 0
	conn, began := c.dial(1), time.Now()
	conn.send(large, small, small, small)
	require.NoError(t, conn.Close())
	require.Len(t, c.consume("t", 4), 4)
	require.GreaterOrEqual(t, time.Since(began), 1500*time.Millisecond)
}

func TestAWaitLongerThanTheIdleTimeoutClosesTheConnection(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "connections.max.idle.ms=2000")
	c.createTopic("t", 1)
	require.NoError(t, c.setQuota("client-id", "raw", produceRate, 1).Err)
	conn := c.dial(1)
	conn.produceBytes("t", 10_000)
	conn.send(produceRequest("t", 0, batchOf("unread")))
	conn.requireClosed()
}

func TestAConsumerPastItsQuotaGetsNoPartitionsAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "quota.window.num=1")
	c.createTopic("t", 1)
	for producer := c.dial(1); producer.sent < 6; {
		producer.produceBytes("t", 40_000)
	}
	conn, request := c.dial(1), fetchRequest("t", 0)
	request.SessionEpoch = 0
	first := call[*kmsg.FetchResponse](conn, request)
	require.NoError(t, c.setQuota("client-id", "raw", fetchRate, 100_000).Err)
	burst := call[*kmsg.FetchResponse](c.dial(1), request)
	require.Zero(t, burst.ThrottleMillis)
	require.InDelta(t, 90_000, len(burst.Topics[0].Partitions[0].RecordBatches), 10_000, "a response holds no more than a burst")

	require.NoError(t, c.setQuota("client-id", "raw", fetchRate, 10).Err)
	full := call[*kmsg.FetchResponse](c.dial(1), request)
	request.SessionID, request.SessionEpoch = first.SessionID, 1
	incremental := call[*kmsg.FetchResponse](conn, request)
	for _, response := range []*kmsg.FetchResponse{full, incremental} {
		require.Empty(t, response.Topics)
		require.Greater(t, response.ThrottleMillis, int32(3_600_000))
	}
	require.Equal(t, [2]int32{0, first.SessionID}, [2]int32{full.SessionID, incremental.SessionID})

	require.NoError(t, c.setQuota("client-id", "slow", fetchRate, 100_000).Err)
	began := time.Now()
	for i, record := range c.consume("t", 6, kgo.ClientID("slow")) {
		require.EqualValues(t, i, record.Offset)
	}
	require.GreaterOrEqual(t, time.Since(began), 1300*time.Millisecond)
}

func TestQuotasFollowTheLoginAndSpareFollowers(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 3, "SASL_PLAINTEXT")
	c.addUsers("alice")
	c.allow("alice", onTopic(kmsg.ACLOperationWrite, "t"))
	c.createTopic("t", 1, "min.insync.replicas=3")
	for _, user := range []string{"alice", "ANONYMOUS"} {
		require.NoError(t, c.setQuota("user", user, produceRate, 1).Err)
		require.NoError(t, c.setQuota("user", user, fetchRate, 1).Err)
	}
	topics, err := kadm.NewClient(c.client()).ListTopics(testContext(t), "t")
	require.NoError(t, err)
	leader := topics["t"].Partitions[0].Leader
	require.Positive(t, c.dial(leader).as("alice").produceBytes("t", 100_000))
	require.Zero(t, c.dial(leader).as("admin").produceBytes("t", 100_000))
}

func TestADeniedProduceIsChargedToNoQuotaBucket(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.addUsers("alice")
	c.createTopic("t", 1)
	require.NoError(t, c.setQuota("client-id", "raw", produceRate, 1000).Err)
	refused := call[*kmsg.ProduceResponse](c.dial(1).as("alice"), produceRequest("t", 0, batchOf(strings.Repeat("x", 900_000))))
	requireCode(t, kerr.TopicAuthorizationFailed, refused.Topics[0].Partitions[0].ErrorCode)
	require.Zero(t, c.dial(1).as("admin").produceBytes("t", 1))
}

func TestQuotasWaitForTheLevelToBeRaised(t *testing.T) {
	t.Parallel()
	c := openSample(t, 1)
	refused := c.setQuota("user", "alice", produceRate, 1)
	require.ErrorIs(t, refused.Err, kerr.UnsupportedVersion)
	require.Contains(t, refused.ErrMessage, "ikada cluster upgrade finalize")
	_, err := c.adminClient().ikada.Finalize(testContext(t), 2)
	require.NoError(t, err)
	require.NoError(t, c.setQuota("user", "admin", produceRate, 1).Err)
	c.stop(1)
	c.start(1)
	require.Positive(t, c.dial(1).as("admin").produceBytes("orders", 100))
}
