package integration_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
)

func TestShareConsumersFinishEveryRecordWhileEachBrokerIsStoppedOrKilled(t *testing.T) {
	t.Parallel()
	const partitions, perRound = 3, 600
	c := newCluster(t, 3, "group.share.heartbeat.interval.ms=100", "group.share.record.lock.duration.ms=2000")
	q := c.newQueue("jobs", partitions).configure("share.auto.offset.reset=earliest", "share.delivery.count.limit=10")

	var mu sync.Mutex
	accepted := map[string]bool{}
	ctx, cancel := context.WithCancel(t.Context())
	var consumers sync.WaitGroup
	defer consumers.Wait()
	defer cancel()
	for range 5 {
		client := c.client(freshMetadata, kgo.ShareGroup(q.name), kgo.ConsumeTopics(q.name), kgo.ShareMaxRecords(20), kgo.FetchMaxWait(100*time.Millisecond))
		consumers.Go(func() {
			for ctx.Err() == nil {
				for record := range client.PollFetches(ctx).RecordsAll() {
					if record.Offset%7 == 0 && record.DeliveryCount() == 1 {
						record.Ack(kgo.AckRelease)
						continue
					}
					record.Ack(kgo.AckAccept)
					mu.Lock()
					accepted[string(record.Value)] = true
					mu.Unlock()
				}
			}
		})
	}

	producer, written := c.client(freshMetadata, kgo.RecordPartitioner(kgo.ManualPartitioner())), 0
	write := func() {
		for range perRound {
			record := &kgo.Record{Topic: q.name, Partition: int32(written % partitions), Value: fmt.Append(nil, written)}
			producer.Produce(ctx, record, func(_ *kgo.Record, err error) { assert.NoError(t, err) })
			written++
		}
		require.NoError(t, producer.Flush(testContext(t)))
	}
	requireFinished := func() {
		q.awaitProgress(strings.TrimSuffix(strings.Repeat(fmt.Sprintf("start %d lag 0, ", written/partitions), partitions), ", "))
		mu.Lock()
		defer mu.Unlock()
		require.Equal(t, written, len(accepted))
	}
	write()
	requireFinished()
	for id, end := range []func(int32){c.stop, c.kill, c.kill} {
		write()
		end(int32(id + 1))
		write()
		requireFinished()
		c.start(int32(id + 1))
	}
}

func TestAcknowledgementsAndDeliveryCountsSurviveACrash(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	q := c.newQueue("q", 1).reset(0).fill(4, 4, 4)
	a, b := q.member("a"), q.member("b")
	a.requireFetch(5, "0-4#1")
	b.requireFetch(3, "5-7#1")
	requireCode(t, kerr.InvalidRecordState, b.tryAck(4, 5, ackAccept))
	requireCode(t, kerr.InvalidRequest, b.tryAck(5, 7, ackAccept, ackAccept))
	a.ack(0, 4, ackAccept, ackRelease, ackReject, ackGap, ackRelease)
	b.ack(6, 6, ackAccept)
	require.Equal(t, "start 1 lag 8", q.progress())

	c.kill(1)
	c.start(1)
	var got string
	eventually.True(t, "the partition has a leader", func() bool {
		a = q.member("a")
		request := a.fetchRequest(100)
		a.send(request)
		got = a.acquired(request)
		return strings.Contains(got, "#")
	})
	require.Contains(t, []string{"1-1#2 4-4#2 5-5#1 7-11#1", "1-1#2 4-5#2 7-7#2 8-11#1"}, got, "the second if b's connection was closed first")
}

func TestAWaitingShareFetchIsWoken(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	q := c.newQueue("q", 1).configure("share.partition.max.record.locks=100").reset(0)
	a, b := q.member("a"), q.member("b")

	t.Log("by records")
	requireAcquired := a.startWaiting(500, 1)
	q.fill(150)
	requireAcquired("0-99#1")

	t.Log("by room below the limit on records in flight")
	requireAcquired = b.startWaiting(500, 1)
	a.ack(10, 19, ackAccept)
	requireAcquired("100-109#1")

	t.Log("by a release")
	requireAcquired = b.startWaiting(500, 1)
	a.ack(0, 1, ackRelease)
	requireAcquired("0-1#2")

	t.Log("by the end of another member's connection")
	requireAcquired = b.startWaiting(500, 1)
	require.NoError(t, a.Close())
	requireAcquired("2-9#2 20-99#2")

	t.Log("only once there are enough bytes")
	other := c.newQueue("other", 1).reset(0).fill(1)
	requireAcquired = other.member("a").startWaiting(500, 400)
	other.fill(1, 60)
	requireAcquired("0-61#1")

	t.Log("by the deletion of the topic")
	request := b.fetchRequest(1)
	request.MaxWaitMillis = 600_000
	b.send(request)
	_, err := q.admin.DeleteTopic(testContext(t), q.name)
	require.NoError(t, err)
	require.Regexp(t, "UNKNOWN_TOPIC|NOT_LEADER", b.acquired(request))
	require.Empty(t, q.progress())
}

func TestLocksRunOutUnlessTheyAreRenewed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "group.share.record.lock.duration.ms=1000")
	q := c.newQueue("q", 1).reset(0).fill(2)
	a, b := q.member("a"), q.member("b")
	q.configure("share.record.lock.duration.ms=60000")
	a.requireFetch(2, "0-1#1")
	// The lock that is renewed takes the shorter duration, and so is the one to run out.
	q.ask(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: q.name}}})
	a.ack(1, 1, ackRenew)
	b.startWaiting(2, 1)("1-1#2")
	requireCode(t, kerr.InvalidRecordState, a.tryAck(1, 1, ackAccept))
	a.ack(0, 0, ackAccept)
	for deliveries := 3; deliveries <= 5; deliveries++ {
		b.startWaiting(2, 1)(fmt.Sprint("1-1#", deliveries))
	}
	q.awaitProgress("start 2 lag 0")
}

func TestShareOffsetsAreResetAndDeleted(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	q := c.newQueue("q", 1).reset(0).fill(10)
	a := q.member("a")
	a.requireFetch(3, "0-2#1")

	t.Log("a leader whose state has been reset confirms and delivers nothing from its memory")
	q.reset(7)
	a.requireFetch(3, "7-9#1")
	q.reset(1)
	requireCode(t, kerr.NotLeaderForPartition, a.tryAck(7, 9, ackAccept))
	a.requireFetch(100, "1-9#1")
	a.ack(1, 9, ackAccept)

	t.Log("nor does it take the partition for finished")
	q.reset(5)
	q.member("b").requireFetch(100, "5-9#1")

	q.heartbeat(0)
	requireCode(t, kerr.NonEmptyGroup, call[*kmsg.AlterShareGroupOffsetsResponse](a.rawConn, q.resetRequest(0)).ErrorCode)
	q.heartbeat(-1)
	q.ask(&kmsg.DeleteShareGroupOffsetsRequest{GroupID: q.name, Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: q.name}}})
	require.Empty(t, q.progress())
	q.member("c").requireFetch(100, "UNKNOWN_TOPIC_OR_PARTITION")

	q.reset(0).ask(&kmsg.DeleteGroupsRequest{Groups: []string{q.name}})
	require.Empty(t, q.heartbeat(0).progress(), "a new group of the same name has no state")
}

func TestAMemberThatWasAwayLearnsOfAResetInItsOldSession(t *testing.T) {
	t.Parallel()
	q := newCluster(t, 1, "group.share.heartbeat.interval.ms=100").newQueue("q", 1).reset(0).fill(2)
	a := q.member("a")
	a.requireFetch(2, "0-1#1")
	a.ack(0, 1, ackAccept)
	q.reset(1)
	time.Sleep(101 * time.Millisecond)
	a.requireFetch(2, "1-1#1")
}

func TestWhereAShareGroupStarts(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	for strategy, want := range map[string]string{"latest": "", "earliest": "0-3#1", "by_duration:PT1H": "2-3#1"} {
		q := c.newQueue(strings.ReplaceAll(strategy, ":", "-"), 1).configure("share.auto.offset.reset=" + strategy)
		c.dial(1).mustProduce(q.name, 0, editBatch(t, batchOf("old", "old"), func(b *kmsg.RecordBatch) {
			b.FirstTimestamp, b.MaxTimestamp = b.FirstTimestamp-2*time.Hour.Milliseconds(), b.MaxTimestamp-2*time.Hour.Milliseconds()
		}))
		q.fill(2).heartbeat(0).member("a").requireFetch(100, want)
	}

	t.Log("a partition that is added later is read from its start")
	q := c.newQueue("growing", 1).heartbeat(0)
	q.member("a").requireFetch(100, "")
	_, err := q.admin.CreatePartitions(testContext(t), 1, q.name)
	require.NoError(t, err)
	b := q.member("b")
	b.partition = 1
	b.mustProduce(q.name, 1, batchOf("x", "y"))
	require.Equal(t, "start 0 lag 0, start 0 lag 2", q.progress())
	b.requireFetch(100, "0-1#1")
}

func TestShareConsumersGetNoMarkersAndOnlyTheTransactionsOfTheirIsolationLevel(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "transaction.state.log.num.partitions=1")
	for level, want := range map[string][2]string{"read_uncommitted": {"0-0#1 2-2#1 4-5#1", ""}, "read_committed": {"2-2#1", "5-5#1"}} {
		q := c.newQueue(level, 1).configure("share.isolation.level=" + level).reset(0)
		x := c.txnProducer(level, true, 60_000)
		for _, commit := range []bool{false, true} {
			requireCode(t, nil, x.put(q.name, 0, "value"))
			x = x.mustEnd(commit)
		}
		requireCode(t, nil, x.put(q.name, 0, "open"))
		a := q.fill(1).member("a")
		a.requireFetch(100, want[0])
		x.mustEnd(false)
		a.requireFetch(100, want[1])
	}
}

func TestRecordsThatAreDeletedInFlightAreFinished(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "log.cleaner.backoff.ms=20")
	q := c.newQueue("retained", 1).reset(0).fill(4, 4)
	a := q.member("a")
	a.requireFetch(4, "0-3#1")
	a.ack(1, 3, ackRelease)
	var upTo kadm.Offsets
	upTo.AddOffset(q.name, 0, 6, -1)
	_, err := q.admin.DeleteRecords(testContext(t), upTo)
	require.NoError(t, err)
	a.requireFetch(100, "6-7#1")
	a.ack(0, 0, ackAccept)
	require.Equal(t, "start 6 lag 2", q.progress())

	q = c.newQueue("compacted", 1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0.01").reset(0)
	producer := c.client(kgo.DisableIdempotentWrite())
	put := func(key string) int64 {
		written, err := producer.ProduceSync(testContext(t), &kgo.Record{Topic: q.name, Key: []byte(key), Value: []byte("value")}).First()
		require.NoError(t, err)
		return written.Offset
	}
	a = q.member("a")
	for _, key := range []string{"replaced", "kept", "also replaced"} {
		a.requireFetch(1, fmt.Sprintf("%d-%[1]d#1", put(key)))
	}
	a.ack(0, 2, ackRelease)
	put("replaced")
	put("also replaced")
	var last int64
	eventually.True(t, "the log is compacted", func() bool {
		last = put(fmt.Sprint("filler ", last))
		first := c.consume(q.name, 2)
		return first[0].Offset == 1 && first[1].Offset == 3
	})
	a.requireFetch(1, "1-1#2")
	a.requireFetch(1, "3-3#1")
	a.ack(1, 1, ackAccept)
	require.Equal(t, fmt.Sprint("start 3 lag ", last-2), q.progress())
}

func describeLetter(record *kgo.Record) string {
	text := fmt.Sprintf("%q", record.Value)
	for _, h := range record.Headers {
		text += fmt.Sprintf(" %s=%s", strings.TrimPrefix(h.Key, "__dlq.errors."), h.Value)
	}
	return text
}

func TestRejectedAndExhaustedRecordsWaitForTheirDeadLetterTopic(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	q := c.newQueue("q", 1).reset(0).configure(
		"errors.deadletterqueue.topic.name=dlq.q", "errors.deadletterqueue.copy.record.enable=true", "share.delivery.count.limit=2")
	a := q.member("a")
	a.mustProduce(q.name, 0, batchOf("rejected", "accepted", "exhausted", strings.Repeat("too large", 200)))
	a.requireFetch(4, "0-3#1")
	a.ack(0, 3, ackReject, ackAccept, ackRelease, ackReject)
	a.requireFetch(4, "2-2#2")
	a.ack(2, 2, ackRelease)
	c.awaitLog("cannot write to a share group's dead-letter topic.*there is no topic dlq.q")
	require.Equal(t, "start 0 lag 3", q.progress())

	c.stop(1)
	c.start(1)
	c.createTopic("dlq.q", 1, "errors.deadletterqueue.group.enable=true", "max.message.bytes=1000")
	q.member("b").requireFetch(4, "")
	q.awaitProgress("start 4 lag 0")
	var letters []string
	for _, record := range c.consume("dlq.q", 3) {
		letters = append(letters, describeLetter(record))
	}
	require.Equal(t, []string{
		`"rejected" topic=q partition=0 offset=0 group=q delivery.count=1 message=Offset rejected by client.`,
		`"exhausted" topic=q partition=0 offset=2 group=q delivery.count=2 message=Offset delivery count exceeded the threshold.`,
		`"" topic=q partition=0 offset=3 group=q delivery.count=1 message=Offset rejected by client.`,
	}, letters)
}

func TestDeadLettersGoOnlyToTopicsThatAreMeantForThem(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	o := c.adminClient()
	c.createTopic("dlq.plain", 1)
	c.createTopic("payments", 1, "errors.deadletterqueue.group.enable=true")
	for topic, reason := range map[string]string{"dlq.plain": "does not have errors.deadletterqueue.group.enable", "payments": "does not start with"} {
		q := c.newQueue("for-"+topic, 1).reset(0).configure("errors.deadletterqueue.topic.name=" + topic).fill(1)
		a := q.member("a")
		a.requireFetch(1, "0-0#1")
		a.ack(0, 0, ackReject)
		c.awaitLog(reason)
		o.awaitStatus("health has the reason", func(s admin.Status) bool { return strings.Contains(fmt.Sprint(s.Problems()), reason) })
		q.configure("errors.deadletterqueue.topic.name=").awaitProgress("start 1 lag 0")
		require.Zero(t, a.listOffset(7, topic, -1).Offset)
		o.awaitStatus("the cluster is healthy again", func(s admin.Status) bool { return len(s.Problems()) == 0 })
	}
}

func TestDeadLettersReachANewTopicFromEveryBroker(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "errors.deadletterqueue.auto.create.topics.enable=true", "group.share.heartbeat.interval.ms=100")
	q := c.newQueue("q", 3).configure("errors.deadletterqueue.topic.name=dlq.q", "share.auto.offset.reset=earliest")
	client := c.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ShareGroup(q.name), kgo.ConsumeTopics(q.name), kgo.FetchMaxWait(100*time.Millisecond))
	var want, got []string
	for partition := range int32(3) {
		require.NoError(t, client.ProduceSync(testContext(t), &kgo.Record{Topic: q.name, Partition: partition, Value: []byte("secret")}).FirstErr())
		want = append(want, fmt.Sprintf(`"" topic=q partition=%d offset=0 group=q delivery.count=1 message=Offset rejected by client.`, partition))
	}
	for rejected, ctx := 0, testContext(t); rejected < 3; {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		client.MarkAcks(kgo.AckReject)
		rejected += fetches.NumRecords()
	}
	require.NoError(t, client.FlushAcks(testContext(t)))
	q.awaitProgress("start 1 lag 0, start 1 lag 0, start 1 lag 0")
	for _, record := range c.consume("dlq.q", 3) {
		got = append(got, describeLetter(record))
	}
	require.ElementsMatch(t, want, got)
}

func TestShareSessionsAreLimitedAndThrottled(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "group.share.max.share.sessions=1", "quota.window.num=2")
	q := c.newQueue("q", 1).reset(0).fill(1)
	a := q.member("a")
	a.requireFetch(1, "0-0#1")
	q.member("b").requireFetch(1, "SHARE_SESSION_LIMIT_REACHED")
	q.member("a").requireFetch(1, "")
	a.ack(0, 0, ackAccept) // A member keeps its records when it opens its session again.

	crowded := a.fetchRequest(1)
	for partition := range int32(1001) {
		crowded.Topics[0].Partitions = append(crowded.Topics[0].Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: 1 + partition})
	}
	requireCode(t, kerr.InvalidRequest, call[*kmsg.ShareFetchResponse](a.rawConn, crowded).ErrorCode)

	a.epoch = 0
	a.mustProduce(q.name, 0, batchOf(strings.Repeat("x", 50_000)))
	require.NoError(t, c.setQuota("client-id", "raw", fetchRate, 1000).Err)
	response := call[*kmsg.ShareFetchResponse](a.rawConn, a.fetchRequest(1))
	require.Len(t, response.Topics[0].Partitions[0].AcquiredRecords, 1)
	require.Greater(t, response.ThrottleMillis, int32(40_000))
}

func TestAShareSessionNeedsTheRightToItsTopicOnEveryRequest(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	q := c.newQueue("q", 1).reset(0)
	require.NoError(t, c.client().ProduceSync(testContext(t), &kgo.Record{Topic: q.name}, &kgo.Record{Topic: q.name}).FirstErr())
	c.addUsers("alice")
	c.allow("alice", onGroup(read, q.name), onTopic(read, q.name))
	a := q.member("a")
	a.as("alice")
	a.requireFetch(1, "0-0#1")
	c.deny("alice", onTopic(read, q.name))
	requireCode(t, kerr.TopicAuthorizationFailed, a.tryAck(0, 0, ackAccept))
	request := a.fetchRequest(1)
	request.Topics = nil
	a.send(request)
	require.Equal(t, "TOPIC_AUTHORIZATION_FAILED", a.acquired(request))
	require.Equal(t, "start 0 lag 2", q.progress())
}

func TestAWaitingShareFetchDeliversNothingOnceItsRightIsRevoked(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	q := c.newQueue("q", 1).reset(0)
	c.addUsers("alice")
	c.allow("alice", onGroup(read, q.name), onTopic(read, q.name))
	a := q.member("a")
	a.as("alice")
	requireAcquired := a.startWaiting(1, 1)
	c.deny("alice", onTopic(read, q.name))
	c.dial(1).as("admin").mustProduce(q.name, 0, batchOf("after"))
	requireAcquired("TOPIC_AUTHORIZATION_FAILED")
}

func TestOversizedShareRequestsAreRefused(t *testing.T) {
	t.Parallel()
	q := newCluster(t, 1).newQueue("q", 1).reset(60_000)
	a := q.member("a")
	a.requireFetch(1, "")
	// Offsets below the start offset are ignored, so only the number of ranges is wrong here.
	alternating := slices.Repeat([]int8{ackAccept, ackGap}, 25_001)
	a.ack(0, 49_999, alternating[:50_000]...)
	requireCode(t, kerr.InvalidRequest, a.tryAck(0, 50_000, alternating[:50_001]...))

	request := a.fetchRequest(1)
	partition := kmsg.ShareFetchRequestTopicPartition{
		AcknowledgementBatches: []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{{AcknowledgeTypes: []int8{ackAccept}}},
	}
	request.Topics[0].Partitions = []kmsg.ShareFetchRequestTopicPartition{partition, partition}
	requireCode(t, kerr.InvalidRequest, call[*kmsg.ShareFetchResponse](a.rawConn, request).Topics[0].Partitions[0].AcknowledgeErrorCode)

	request = q.member("b").fetchRequest(1)
	request.GroupID = new(strings.Repeat("g", 4097))
	requireCode(t, kerr.InvalidRequest, call[*kmsg.ShareFetchResponse](a.rawConn, request).ErrorCode)
}

func TestShareGroupsAreRefusedBelowTheirLevel(t *testing.T) {
	t.Parallel()
	c := openSample(t, 1)
	q := &queue{cluster: c, name: "orders"}
	a := q.member("a")
	a.as("admin")
	a.requireFetch(1, "UNSUPPORTED_VERSION")
	requireCode(t, kerr.UnsupportedVersion, a.tryAck(0, 0, ackAccept))
	require.Contains(t, *call[*kmsg.AlterShareGroupOffsetsResponse](a.rawConn, q.resetRequest(0)).ErrorMessage, "ikada cluster upgrade finalize")
	for _, request := range []kmsg.Request{
		q.resetRequest(0),
		&kmsg.DeleteShareGroupOffsetsRequest{GroupID: q.name},
		&kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: q.name}}},
	} {
		require.Equal(t, []int16{kerr.UnsupportedVersion.Code}, testrequest.ErrorCodes(call[kmsg.Response](a.rawConn, request)))
	}
}

func TestAGroupsSettingsGiveNoAccessToTopicsThroughDeadLetters(t *testing.T) {
	t.Parallel()
	const name, copies = "errors.deadletterqueue.topic.name", "errors.deadletterqueue.copy.record.enable"
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	q := c.newQueue("q", 1)
	c.addUsers("alice")
	c.allow("alice", onGroup(alterConfigs, q.name), onTopic(write, "dlq.alice"))
	alice := c.dial(1)
	alice.as("alice")
	set := func(want *kerr.Error, settings ...string) {
		t.Helper()
		resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: q.name}
		for pair := range slices.Chunk(settings, 2) {
			resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: pair[0], Value: &pair[1]})
		}
		request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
		requireCode(t, want, call[*kmsg.IncrementalAlterConfigsResponse](alice, request).Resources[0].ErrorCode)
	}

	t.Log("she names only a topic that she may write")
	set(kerr.TopicAuthorizationFailed, name, "dlq.other")
	requireCode(t, kerr.TopicAuthorizationFailed, call[*kmsg.AlterConfigsResponse](alice, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: q.name, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: name, Value: new("dlq.other")}},
	}}}).Resources[0].ErrorCode)
	set(nil, name, "dlq.alice")

	t.Log("she neither turns copies on nor sends them elsewhere")
	set(kerr.ClusterAuthorizationFailed, copies, "TRUE")
	q.configure(name+"=dlq.other", copies+"=True")
	set(kerr.ClusterAuthorizationFailed, name, "dlq.alice")
	set(nil, "share.delivery.count.limit", "3")
	set(nil, name, "")
	set(kerr.ClusterAuthorizationFailed, name, "dlq.alice")
	set(nil, name, "dlq.alice", copies, "false")

	c.allow("alice", onCluster(alter))
	set(nil, copies, "true")
}
