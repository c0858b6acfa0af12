package integration_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

func (c *cluster) throttledSeconds(kind string) float64 {
	return c.total(`ikada_throttled_seconds_total{quota="` + kind + `"}`)
}

func TestEveryKindOfRequestIsThrottledForItsTime(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.createTopic("t", 1)
	require.NoError(t, c.setQuota("client-id", "raw", admin.RequestPercentage, 1e-6).Err)
	require.Equal(t, time.Second, c.dial(1).produceBytes("t", 1))
	fetched := call[*kmsg.FetchResponse](c.dial(1), fetchRequest("t", 0))
	require.EqualValues(t, 1000, fetched.ThrottleMillis)
	require.Len(t, valuesIn(t, fetchedPartitions(fetched)[0].RecordBatches), 1)
	conn, began := c.dial(1), time.Now()
	require.EqualValues(t, 1000, call[*kmsg.MetadataResponse](conn, metadataRequest(12, "t")).ThrottleMillis)
	require.EqualValues(t, 1000, call[*kmsg.ListGroupsResponse](conn, &kmsg.ListGroupsRequest{Version: 4}).ThrottleMillis)
	require.GreaterOrEqual(t, time.Since(began), time.Second)
	require.EqualValues(t, 4, c.throttledSeconds("request"))
}

func TestWaitingIsNoRequestTime(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "quota.window.num=2")
	c.createTopic("t", 1)
	require.NoError(t, c.setQuota("client-id", "raw", admin.RequestPercentage, 50).Err)
	poll := fetchRequest("t", 0)
	poll.MinBytes, poll.MaxWaitMillis = 1, 700
	// Work that is descheduled for long counts too, so a busy machine may need several tries.
	eventually.True(t, "a poll that outlasts the burst is not throttled", func() bool {
		return call[*kmsg.FetchResponse](c.dial(1), poll).ThrottleMillis == 0
	})
}

func TestPartitionsAreCreatedAndDeletedWithinTheMutationRate(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "quota.window.num=2", "auto.create.topics.enable=true")
	require.NoError(t, c.setQuota("client-id", "raw", admin.MutationRate, 0.001).Err)
	create := func(version int16, validateOnly bool, replicas int16, names ...string) *kmsg.CreateTopicsResponse {
		request := &kmsg.CreateTopicsRequest{Version: version, ValidateOnly: validateOnly}
		for _, name := range names {
			request.Topics = append(request.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 2, ReplicationFactor: replicas})
		}
		return call[*kmsg.CreateTopicsResponse](c.dial(1), request)
	}
	requireCode(t, nil, create(7, true, 1, "a").Topics[0].ErrorCode)
	requireCode(t, kerr.InvalidReplicationFactor, create(7, false, 9, "a").Topics[0].ErrorCode)

	created := create(6, false, 1, "a", "b")
	requireCode(t, nil, created.Topics[0].ErrorCode, "nothing has been charged so far")
	requireCode(t, kerr.ThrottlingQuotaExceeded, created.Topics[1].ErrorCode)
	require.InDelta(t, 2_000_000, created.ThrottleMillis, 200_000)
	requireCode(t, kerr.TopicAlreadyExists, create(7, false, 1, "a").Topics[0].ErrorCode)

	grow := &kmsg.CreatePartitionsRequest{Version: 3, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "a", Count: 5}}}
	remove := &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"a"}}
	requireCode(t, kerr.ThrottlingQuotaExceeded, call[*kmsg.CreatePartitionsResponse](c.dial(1), grow).Topics[0].ErrorCode)
	requireCode(t, kerr.ThrottlingQuotaExceeded, call[*kmsg.DeleteTopicsResponse](c.dial(1), remove).Topics[0].ErrorCode)
	automatic := metadataRequest(12, "automatic")
	automatic.AllowAutoTopicCreation = true
	described := call[*kmsg.MetadataResponse](c.dial(1), automatic)
	requireCode(t, kerr.LeaderNotAvailable, described.Topics[0].ErrorCode)
	require.Zero(t, described.ThrottleMillis)

	// Older versions succeed, and wait afterwards.
	grow.Version, remove.Version = 2, 4
	require.InDelta(t, 4_000_000, create(5, false, 1, "b").ThrottleMillis, 200_000)
	require.InDelta(t, 7_000_000, call[*kmsg.CreatePartitionsResponse](c.dial(1), grow).ThrottleMillis, 200_000)
	require.InDelta(t, 12_000_000, call[*kmsg.DeleteTopicsResponse](c.dial(1), remove).ThrottleMillis, 200_000)
	c.createTopic("a", 1) // under another client ID
}

func TestAnAddressPastItsConnectionRateIsDelayedAndThenClosed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "quota.window.num=2")
	established := c.dial(1)
	require.True(t, established.answers(metadataRequest(12)))
	require.NoError(t, c.setQuota("ip", "::ffff:127.0.0.1", admin.ConnectionRate, 1).Err)
	var conns []*rawConn
	for range 60 {
		conns = append(conns, c.dial(1))
	}
	conns[59].requireClosed()
	require.Positive(t, c.total(`ikada_connections_dropped_total{limit="connection_creation_rate"}`))
	require.Positive(t, c.throttledSeconds("connection"))
	require.True(t, established.answers(metadataRequest(12)))
}

func TestTheNewerQuotasWaitForTheirLevelAndOutlastARestart(t *testing.T) {
	t.Parallel()
	c := openSample(t, 2)
	for key, entity := range map[string]string{admin.RequestPercentage: "user", admin.MutationRate: "user", admin.ConnectionRate: "ip"} {
		require.Contains(t, c.setQuota(entity, "192.0.2.1", key, 1).ErrMessage, "need cluster level 3")
	}
	_, err := c.adminClient().ikada.Finalize(testContext(t), 3)
	require.NoError(t, err)
	require.NoError(t, c.setQuota("user", "admin", admin.RequestPercentage, 1e-6).Err)
	c.stop(1)
	c.start(1)
	require.Positive(t, call[*kmsg.MetadataResponse](c.dial(1).as("admin"), metadataRequest(12)).ThrottleMillis)
}

func TestAMetadataLoopIsThrottledWithoutAQuotaAndNobodyElseIs(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	request := metadataRequest(12)
	for i := range 2000 {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: new(fmt.Sprint("missing", i))})
	}
	looping := c.dial(1)
	for range 100 {
		require.Zero(t, call[*kmsg.MetadataResponse](looping, metadataRequest(12)).ThrottleMillis)
	}
	for deadline := time.Now().Add(testTimeout); call[*kmsg.MetadataResponse](looping, request).ThrottleMillis == 0; {
		require.True(t, time.Now().Before(deadline), "the loop is never throttled")
	}
	require.Positive(t, c.throttledSeconds("lookup"))
	require.Zero(t, call[*kmsg.MetadataResponse](c.dial(1), request).ThrottleMillis)
}

func TestBatchesPastWhatARequestMayDecompressSucceedWhenSentAgain(t *testing.T) {
	t.Parallel()
	const partitions, fitting = 19, 17 // Each counts 15 MiB, and 256 KiB for its first attempt.
	c := newCluster(t, 1)
	c.createTopic("t", partitions)
	require.NoError(t, c.setQuota("client-id", "raw", admin.RequestPercentage, 1e6).Err) // It spares the request its turns.
	zeros, err := batchOf(string(make([]byte, 15<<20))).Recompress(batch.Zstd)
	require.NoError(t, err)
	request := produceRequest("t", 0, zeros)
	for p := range int32(partitions - 1) {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: p + 1, Records: zeros})
	}
	request.Topics[0].Partitions[partitions-1].Records = batchOf("not compressed")
	conn := c.dial(1)
	for p, result := range call[*kmsg.ProduceResponse](conn, request).Topics[0].Partitions {
		requireCode(t, map[int]*kerr.Error{fitting: kerr.RequestTimedOut}[p], result.ErrorCode, "partition %d", p)
	}
	require.Zero(t, conn.mustProduce("t", fitting, zeros))
}

func TestGuessingSlowsAnAddressOnBothPortsAndLocksNobodyOut(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT", "cluster.login.max.delay.ms=2000")
	c.addUsers("alice")
	c.mustGet(1, "/metrics", "admin", passwordOf("admin"))
	delayed := func() (seconds float64) {
		for line := range strings.Lines(c.mustGet(1, "/metrics", "admin", passwordOf("admin"))) {
			_, _ = fmt.Sscanf(line, `ikada_throttled_seconds_total{quota="login"} %g`, &seconds)
		}
		return seconds
	}
	// The guesses come all at once and have no password to hash, so that even a slow machine sees many a second.
	handshake, guess := &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00eve\x00")}
	var guessers []*rawConn
	for i := range 100 {
		guessers = append(guessers, c.dial(1))
		guessers[i].send(handshake, guess)
	}
	for _, conn := range guessers {
		receive[*kmsg.SASLHandshakeResponse](conn, handshake)
		requireCode(t, kerr.SaslAuthenticationFailed, receive[*kmsg.SASLAuthenticateResponse](conn, guess).ErrorCode)
	}
	before := delayed()
	require.Positive(t, before)
	c.dial(1).as("admin")
	require.Equal(t, before, delayed(), "a user who has logged in from there before does not wait")

	status, _ := c.get(1, "/metrics", "eve", "guess")
	require.Equal(t, http.StatusUnauthorized, status)
	c.dial(1).as("alice")
	require.InDelta(t, before+4, delayed(), 0.001, "a guess over HTTP waits, and so does a first login that succeeds")

	impatient := c.dial(1)
	call[*kmsg.SASLHandshakeResponse](impatient, handshake)
	impatient.send(guess)
	require.NoError(t, impatient.Conn.(*net.TCPConn).CloseWrite())
	began := time.Now()
	if n, _ := impatient.Read(make([]byte, 1)); n > 0 {
		require.GreaterOrEqual(t, time.Since(began), 1900*time.Millisecond, "hanging up does not bring the answer sooner")
	}
}
