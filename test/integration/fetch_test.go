package integration_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

const forever = 1 << 30 // milliseconds

func TestFetch(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	id := c.createTopic("t", 3).ID
	conn, large := c.dial(1), strings.Repeat("x", 200_000)
	conn.mustProduce("t", 1, batchOf(large))
	conn.mustProduce("t", 1, batchOf("second"))
	conn.mustProduce("t", 2, batchOf("small"))

	t.Run("every version gives empty records rather than null, and no read replica", func(t *testing.T) {
		for version := int16(4); version <= 18; version++ {
			request := fetchRequest("t", 0, 0, 0, 0)
			request.Version, request.Topics[0].TopicID, request.IsolationLevel = version, id, int8(version%2)
			response := call[*kmsg.FetchResponse](conn, request)
			require.Zero(t, response.SessionID)
			require.Len(t, response.Topics, 1)
			p := response.Topics[0].Partitions
			require.Len(t, p, 4)
			require.Equal(t, []byte{}, p[0].RecordBatches)
			require.Equal(t, []string{large, "second"}, valuesIn(t, p[1].RecordBatches))
			require.Equal(t, []string{"small"}, valuesIn(t, p[2].RecordBatches))
			require.Equal(t, []int64{2, 2}, []int64{p[1].HighWatermark, p[1].LastStableOffset})
			require.EqualValues(t, -1, p[1].PreferredReadReplica)
			require.Empty(t, p[1].AbortedTransactions)
			requireCode(t, kerr.UnknownTopicOrPartition, p[3].ErrorCode)
			require.Equal(t, []byte{}, p[3].RecordBatches)
			require.EqualValues(t, -1, p[3].HighWatermark)
		}
	})

	t.Run("an unknown topic ID is echoed with its error", func(t *testing.T) {
		request := fetchRequest("", 0)
		request.Version, request.Topics[0].TopicID = 13, [16]byte{9}
		topic := call[*kmsg.FetchResponse](conn, request).Topics[0]
		require.Equal(t, [16]byte{9}, topic.TopicID)
		requireCode(t, kerr.UnknownTopicID, topic.Partitions[0].ErrorCode)
	})

	t.Run("only the first batch may exceed the limits", func(t *testing.T) {
		request := fetchRequest("t", 0, 0, 0)
		request.MaxBytes, request.Topics[0].Partitions[1].PartitionMaxBytes = 10, 10
		p := conn.fetch(request)
		require.Equal(t, []string{large}, valuesIn(t, p[1].RecordBatches))
		require.Empty(t, p[2].RecordBatches)
	})

	t.Run("an error ends the long poll", func(t *testing.T) {
		request := fetchRequest("t", 0, 99)
		request.MaxWaitMillis = forever
		requireCode(t, kerr.OffsetOutOfRange, conn.fetch(request)[1].ErrorCode)
	})

	t.Run("a long poll waits for its minimum, or its time", func(t *testing.T) {
		c.createTopic("polled", 1)
		waiter, request := c.dial(1), fetchRequest("polled", 0)
		request.MaxWaitMillis = 20
		require.Empty(t, waiter.fetch(request)[0].RecordBatches)
		request.MaxWaitMillis, request.MinBytes = forever, int32(len(batchOf("a"))*3)
		waiter.send(request)
		for _, value := range []string{"a", "b", "c"} {
			conn.mustProduce("polled", 0, batchOf(value))
		}
		require.Equal(t, []string{"a", "b", "c"}, valuesIn(t, fetchedPartitions(receive[*kmsg.FetchResponse](waiter, request))[0].RecordBatches))
	})

	t.Run("a connection outlives a long poll that was watched for a hang-up", func(t *testing.T) {
		request := fetchRequest("t", 0)
		request.MaxWaitMillis = 1100
		require.Empty(t, conn.fetch(request)[0].RecordBatches)
		require.Zero(t, conn.listOffset(7, "t", -1).Offset)
	})
}

func TestIncrementalFetchSessions(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "max.incremental.fetch.session.cache.slots=1")
	c.createTopic("t", 3)
	conn, producer := c.dial(1), c.dial(1)
	create := fetchRequest("t", 0, 0, 0)
	create.SessionEpoch = 0
	created := call[*kmsg.FetchResponse](conn, create)
	require.NotZero(t, created.SessionID)
	require.Len(t, fetchedPartitions(created), 3)
	require.Zero(t, call[*kmsg.FetchResponse](producer, create).SessionID, "the broker has its fill of sessions")

	epoch := int32(0)
	next := func(offsets ...int64) *kmsg.FetchRequest {
		request := fetchRequest("t", offsets...)
		epoch++
		request.SessionID, request.SessionEpoch = created.SessionID, epoch
		return request
	}
	named := func(request *kmsg.FetchRequest) (served []int32) {
		for _, p := range conn.fetch(request) {
			if len(p.RecordBatches) > 0 {
				served = append(served, p.Partition)
			}
		}
		return served
	}
	require.Empty(t, conn.fetch(next()), "quiet partitions are left out")
	producer.mustProduce("t", 0, batchOf("a"))
	require.Len(t, conn.fetch(next()), 1)
	require.Equal(t, []int32{0}, named(next()), "records repeat until the client moves on")
	require.Empty(t, conn.fetch(next(1)))

	producer.mustProduce("t", 1, batchOf("b"))
	producer.mustProduce("t", 2, batchOf("c"))
	for _, turn := range []int32{1, 2, 1} {
		tight := next()
		tight.MaxBytes = 1
		require.Equal(t, []int32{turn}, named(tight), "partitions take turns under a size limit")
	}
	forgetting := next()
	forgetting.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "t", Partitions: []int32{1}}}
	require.Equal(t, []int32{2}, named(forgetting))

	epoch++
	requireCode(t, kerr.InvalidFetchSessionEpoch, call[*kmsg.FetchResponse](conn, next()).ErrorCode)
	requireCode(t, kerr.FetchSessionIDNotFound, call[*kmsg.FetchResponse](producer, next()).ErrorCode)

	parked := next(1, 1, 1)
	parked.SessionEpoch, parked.MaxWaitMillis = epoch-3, forever
	conn.send(parked)
	require.NoError(t, conn.Close())
	eventually.True(t, "the session of a client that hung up in a long poll is freed", func() bool {
		return call[*kmsg.FetchResponse](producer, create).SessionID != 0
	})
}

func TestListOffsets(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.createTopic("t", 1)
	conn, base := c.dial(1), time.Now().UnixMilli()-1000
	at := func(deltas ...int64) (records []batch.Record) {
		for _, delta := range deltas {
			records = append(records, batch.Record{Timestamp: base + delta})
		}
		return records
	}
	conn.mustProduce("t", 0, batch.Build(at(0, 10)))
	conn.mustProduce("t", 0, compressed(t, batch.Build(at(20, 50, 30)), batch.Gzip))
	deleted := call[*kmsg.DeleteRecordsResponse](conn, &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: forever, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}},
	}}).Topics[0].Partitions[0]
	require.EqualValues(t, 1, deleted.LowWatermark)
	requireCode(t, kerr.OffsetOutOfRange, conn.fetch(fetchRequest("t", 0))[0].ErrorCode)

	for query, want := range map[int64][2]int64{
		-1: {5, -1}, -2: {1, -1}, -3: {3, base + 50}, -4: {1, -1}, -5: {-1, -1},
		0: {1, base + 10}, base + 20: {2, base + 20}, base + 21: {3, base + 50}, base + 51: {-1, -1},
	} {
		found := conn.listOffset(11, "t", query)
		requireCode(t, nil, found.ErrorCode)
		require.Equal(t, want, [2]int64{found.Offset, found.Timestamp}, "query %d", query)
	}
	for query, tooLow := range map[int64]int16{-3: 6, -4: 7, -5: 8, -99: 11} {
		requireCode(t, kerr.UnsupportedVersion, conn.listOffset(tooLow, "t", query).ErrorCode)
	}
}
