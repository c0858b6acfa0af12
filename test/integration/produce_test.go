package integration_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

func compressed(t testing.TB, b batch.Batch, codec batch.Codec) batch.Batch {
	b, err := b.Recompress(codec)
	require.NoError(t, err)
	return b
}

func TestABadBatchAffectsOnlyItsRequest(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.createTopic("t", 1, "max.message.bytes=1000")
	c.createTopic("compacted", 1, "cleanup.policy=compact")
	good, conn := batchOf("a"), c.dial(1)
	flipped := slices.Clone(good)
	flipped[len(flipped)-2] ^= 1
	amended := func(change func(*kmsg.RecordBatch)) *kmsg.ProduceRequest {
		return produceRequest("t", 0, editBatch(t, good, change))
	}
	with := func(records []byte, change func(*kmsg.ProduceRequest)) *kmsg.ProduceRequest {
		request := produceRequest("t", 0, records)
		change(request)
		return request
	}
	var end int64
	for name, test := range map[string]struct {
		request *kmsg.ProduceRequest
		want    *kerr.Error
	}{
		"checksum":        {produceRequest("t", 0, flipped), kerr.CorruptMessage},
		"size":            {produceRequest("t", 0, batchOf(strings.Repeat("x", 1000))), kerr.MessageTooLarge},
		"two batches":     {produceRequest("t", 0, slices.Concat(good, good)), kerr.InvalidRecord},
		"base offset":     {amended(func(b *kmsg.RecordBatch) { b.FirstOffset = 5 }), kerr.InvalidRecord},
		"record count":    {amended(func(b *kmsg.RecordBatch) { b.NumRecords = 2 }), kerr.InvalidRecord},
		"control batch":   {amended(func(b *kmsg.RecordBatch) { b.Attributes |= 0x20 }), kerr.InvalidRecord},
		"keyless":         {produceRequest("compacted", 0, good), kerr.InvalidRecord},
		"early zstd":      {with(compressed(t, good, batch.Zstd), func(r *kmsg.ProduceRequest) { r.Version = 6 }), kerr.UnsupportedCompressionType},
		"legacy version":  {with(good, func(r *kmsg.ProduceRequest) { r.Version = 2 }), kerr.UnsupportedForMessageFormat},
		"acks":            {with(good, func(r *kmsg.ProduceRequest) { r.Acks = 2 }), kerr.InvalidRequiredAcks},
		"internal topic":  {produceRequest("__consumer_offsets", 0, good), kerr.InvalidTopicException},
		"other partition": {produceRequest("t", 1, good), kerr.UnknownTopicOrPartition},
	} {
		next := produceRequest("t", 0, good)
		conn.send(test.request, next)
		refused, accepted := conn.produced(test.request), conn.produced(next)
		requireCode(t, test.want, refused.ErrorCode, name)
		require.EqualValues(t, -1, refused.BaseOffset, name)
		requireCode(t, nil, accepted.ErrorCode, name)
		require.Equal(t, end, accepted.BaseOffset, name)
		end++
	}
}

func TestProduce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)

	t.Run("acks=0 gets no reply, and a failure closes the connection", func(t *testing.T) {
		c.createTopic("silent", 1, "flush.messages=1000") // The record shows at once, with no sync to wait for.
		conn, request := c.dial(1), produceRequest("silent", 0, batchOf("a"))
		request.Acks = 0
		conn.send(request)
		conn.received++
		require.EqualValues(t, 1, conn.listOffset(7, "silent", -1).Offset)
		request.Topics[0].Topic = "missing"
		conn.send(request)
		conn.requireClosed()
	})

	t.Run("the client's leader epoch and max timestamp are replaced", func(t *testing.T) {
		c.createTopic("stamped", 1)
		conn, now := c.dial(1), time.Now().UnixMilli()
		b := batch.Build([]batch.Record{{Timestamp: now - 5}, {Timestamp: now}, {Timestamp: now - 9}})
		conn.mustProduce("stamped", 0, editBatch(t, compressed(t, b, batch.LZ4), func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch, b.MaxTimestamp = 77, -1 }))
		stored := batch.Batch(conn.fetch(fetchRequest("stamped", 0))[0].RecordBatches)
		require.True(t, stored.ChecksumValid())
		require.Equal(t, now, stored.MaxTimestamp())
		require.Equal(t, conn.topic("stamped").Partitions[0].LeaderEpoch, stored.LeaderEpoch())
	})

	t.Run("each codec is kept, and snappy in both framings", func(t *testing.T) {
		c.createTopic("codecs", 1)
		conn := c.dial(1)
		batches := []batch.Batch{editBatch(t, batchOf("v"), func(b *kmsg.RecordBatch) {
			b.Attributes, b.Records = int16(batch.Snappy), xerial.Encode(nil, b.Records)
		})}
		for codec := batch.Gzip; codec <= batch.Zstd; codec++ {
			batches = append(batches, compressed(t, batchOf("v"), codec))
		}
		for _, sent := range batches {
			stored := conn.fetch(fetchRequest("codecs", conn.mustProduce("codecs", 0, sent)))[0].RecordBatches
			require.Equal(t, []byte(sent[16:]), stored[16:])
		}
	})

	t.Run("a topic's compression and append time apply", func(t *testing.T) {
		c.createTopic("rewritten", 1, "compression.type=zstd", "message.timestamp.type=LogAppendTime")
		conn, before := c.dial(1), time.Now().UnixMilli()
		result := conn.produce(produceRequest("rewritten", 0, batch.Build([]batch.Record{{Timestamp: 1, Value: []byte("v")}})))
		require.GreaterOrEqual(t, result.LogAppendTime, before)
		request := fetchRequest("rewritten", 0)
		stored := batch.Batch(conn.fetch(request)[0].RecordBatches)
		require.Equal(t, batch.Zstd, stored.Codec())
		require.Equal(t, result.LogAppendTime, stored.MaxTimestamp())
		request.Version = 9
		requireCode(t, kerr.UnsupportedCompressionType, conn.fetch(request)[0].ErrorCode)
	})

	t.Run("timestamps outside the topic's bounds are refused", func(t *testing.T) {
		c.createTopic("bounded", 1, "message.timestamp.before.max.ms=3600000")
		for _, away := range []time.Duration{-2 * time.Hour, 2 * time.Hour} {
			b := batch.Build([]batch.Record{{Timestamp: time.Now().Add(away).UnixMilli()}})
			requireCode(t, kerr.InvalidTimestamp, c.dial(1).produce(produceRequest("bounded", 0, b)).ErrorCode)
		}
	})
}

func TestIdempotenceSurvivesALeaderChange(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.createTopic("t", 1)
	leader := c.dial(1).topic("t").Partitions[0].Leader
	conn := c.dial(leader)
	ids := map[int64]bool{}
	for _, broker := range c.running() {
		ids[call[*kmsg.InitProducerIDResponse](c.dial(broker), kmsg.NewPtrInitProducerIDRequest()).ProducerID] = true
	}
	require.Len(t, ids, 3)
	send := func(epoch int16, sequence int32) kmsg.ProduceResponseTopicPartition {
		b := batchOf("v")
		b.SetProducer(1, epoch, sequence)
		return conn.produce(produceRequest("t", 0, b))
	}
	sequences := []int32{math.MaxInt32 - 2, math.MaxInt32 - 1, math.MaxInt32, 0, 1}
	for offset, sequence := range sequences {
		require.EqualValues(t, offset, send(1, sequence).BaseOffset)
	}
	c.stop(leader)
	survivor := leader%3 + 1
	eventually.True(t, "another broker leads", func() bool {
		next := c.dial(survivor).topic("t").Partitions[0].Leader
		if next < 0 || next == leader {
			return false
		}
		conn = c.dial(next)
		return conn.topic("t").Partitions[0].Leader == next
	})
	for offset, sequence := range sequences {
		result := send(1, sequence)
		requireCode(t, nil, result.ErrorCode)
		require.EqualValues(t, offset, result.BaseOffset, "a repeat gets its original offset")
	}
	requireCode(t, kerr.OutOfOrderSequenceNumber, send(1, 3).ErrorCode)
	requireCode(t, kerr.InvalidProducerEpoch, send(0, 2).ErrorCode)
	requireCode(t, kerr.OutOfOrderSequenceNumber, send(2, 2).ErrorCode)
	require.EqualValues(t, 5, send(2, 0).BaseOffset)
}

func TestPipelinedRequestsTakeEffectAndAreAnsweredInOrder(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	for _, flushing := range []string{"flush.messages=1", "flush.messages=1000000"} {
		topic := strings.ReplaceAll(flushing, "=", "-")
		c.createTopic(topic, 1, flushing)
		conn := c.dial(c.dial(1).topic(topic).Partitions[0].Leader)
		var requests []kmsg.Request
		var values []string
		for i := range 300 {
			values = append(values, fmt.Sprint(i))
			request := produceRequest(topic, 0, batchOf(values[i]))
			if i%3 == 0 {
				request.Acks = 1
			}
			requests = append(requests, request)
		}
		fetch := fetchRequest(topic, 0)
		conn.send(append(requests, fetch)...)
		for i, request := range requests {
			require.EqualValues(t, i, conn.produced(request.(*kmsg.ProduceRequest)).BaseOffset)
		}
		require.Equal(t, values, valuesIn(t, fetchedPartitions(receive[*kmsg.FetchResponse](conn, fetch))[0].RecordBatches))
	}
}

func TestBelowTheMinimumISR(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.createTopic("t", 1, "min.insync.replicas=3")
	leader := c.dial(1).topic("t").Partitions[0].Leader
	conn, follower := c.dial(leader), leader%3+1
	conn.mustProduce("t", 0, batchOf("committed"))
	requireCode(t, kerr.NotLeaderForPartition, c.dial(follower).produce(produceRequest("t", 0, batchOf("x"))).ErrorCode)
	c.stop(follower)
	all, one := produceRequest("t", 0, batchOf("all")), produceRequest("t", 0, batchOf("one"))
	one.Acks = 1
	eventually.True(t, "the leader has applied the smaller ISR", func() bool {
		probe := produceRequest("t", 0, batchOf("committed"))
		probe.TimeoutMillis = 0
		return len(conn.topic("t").Partitions[0].ISR) == 2 && conn.produce(probe).ErrorCode == kerr.NotEnoughReplicas.Code
	})

	conn.send(all, one)
	refused := conn.produced(all)
	requireCode(t, kerr.NotEnoughReplicas, refused.ErrorCode)
	require.Contains(t, *refused.ErrorMessage, "min.insync.replicas is 3")
	requireCode(t, kerr.NotEnoughReplicas, conn.produced(one).ErrorCode, "it was read before the failure, and must not overtake the retry")

	offset := conn.produce(one).BaseOffset
	require.Positive(t, offset)
	require.NotContains(t, valuesIn(t, conn.fetch(fetchRequest("t", 0))[0].RecordBatches), "one", "consumers see only what enough replicas hold")
	c.start(follower)
	longPoll := fetchRequest("t", offset)
	longPoll.MaxWaitMillis = 1 << 30
	require.Equal(t, []string{"one"}, valuesIn(t, conn.fetch(longPoll)[0].RecordBatches))
}

func TestAProducersSecondBatchDoesNotOvertakeItsFailedFirst(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	conn := c.dial(1)
	send := func(sequence int32) int16 {
		b := batchOf("v")
		b.SetProducer(1, 0, sequence)
		return conn.produce(produceRequest("late", 0, b)).ErrorCode
	}
	requireCode(t, kerr.UnknownTopicOrPartition, send(0))
	c.createTopic("late", 1)
	requireCode(t, kerr.OutOfOrderSequenceNumber, send(1))
	requireCode(t, nil, send(0))
	requireCode(t, nil, send(1))
}

func TestEachPartitionOfALargeProduceRequestIsAnswered(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	for _, version := range []int16{3, 9, 13} {
		conn, request := c.dial(1), produceRequest("t", 0, nil)
		request.Version, request.Topics[0].Partitions = version, make([]kmsg.ProduceRequestTopicPartition, 999)
		require.Len(t, call[*kmsg.ProduceResponse](conn, request).Topics[0].Partitions, 999)
	}
}
