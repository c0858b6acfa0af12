package integration_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// txnProducer drives one transactional ID with raw requests, on a cluster of one.
type txnProducer struct {
	*rawConn
	id         string
	producerID int64
	epoch      int16
	// txnV2 selects transaction protocol version 2 (KIP-890).
	txnV2 bool
}

func (c *cluster) txnProducer(id string, txnV2 bool, timeoutMs int32) txnProducer {
	conn := c.dial(1)
	for kind := range int8(2) {
		call[*kmsg.FindCoordinatorResponse](conn, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: id, CoordinatorType: kind})
	}
	x := txnProducer{rawConn: conn, id: id, txnV2: txnV2}
	eventually.True(c.t, "the producer has its ID", func() bool {
		r := call[*kmsg.InitProducerIDResponse](conn, &kmsg.InitProducerIDRequest{
			Version: 5, TransactionalID: &id, TransactionTimeoutMillis: timeoutMs, ProducerID: -1, ProducerEpoch: -1,
		})
		x.producerID, x.epoch = r.ProducerID, r.ProducerEpoch
		return r.ErrorCode == 0
	})
	return x
}

func (x txnProducer) version(old int16) int16 {
	if x.txnV2 {
		return old + 1
	}
	return old
}

func (x txnProducer) add(topic string) int16 {
	return call[*kmsg.AddPartitionsToTxnResponse](x.rawConn, &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (x txnProducer) put(topic string, sequence int32, value string) int16 {
	b := batchOf(value)
	b.SetTransaction(x.producerID, x.epoch, sequence)
	request := produceRequest(topic, 0, b)
	request.Version, request.TransactionID = x.version(11), &x.id
	return x.produce(request).ErrorCode
}

// end ends the transaction. It returns the producer with its next epoch, and the error code.
func (x txnProducer) end(commit bool) (txnProducer, int16) {
	r := call[*kmsg.EndTxnResponse](x.rawConn, &kmsg.EndTxnRequest{
		Version: x.version(4), TransactionalID: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch, Commit: commit,
	})
	if x.txnV2 && r.ErrorCode == 0 {
		x.producerID, x.epoch = r.ProducerID, r.ProducerEpoch
	}
	return x, r.ErrorCode
}

func (x txnProducer) mustEnd(commit bool) txnProducer {
	next, code := x.end(commit)
	requireCode(x.t, nil, code)
	eventually.True(x.t, "the markers are written", func() bool { return len(x.describe().Topics) == 0 })
	return next
}

func (x txnProducer) describe() kmsg.DescribeTransactionsResponseTransactionState {
	return call[*kmsg.DescribeTransactionsResponse](x.rawConn, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.id}}).TransactionStates[0]
}

// commitOffset commits for the group of the transactor's name.
func (x txnProducer) commitOffset(topic string, offset int64) int16 {
	return call[*kmsg.TxnOffsetCommitResponse](x.rawConn, &kmsg.TxnOffsetCommitRequest{
		Version: x.version(4), TransactionalID: x.id, Group: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (x txnProducer) offset(topic string, requireStable bool) (found kmsg.OffsetFetchResponseTopicPartition) {
	eventually.True(x.t, "the group's coordinator answers", func() bool {
		r := call[*kmsg.OffsetFetchResponse](x.rawConn, &kmsg.OffsetFetchRequest{
			Version: 7, Group: x.id, RequireStable: requireStable, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}},
		})
		if r.ErrorCode == 0 {
			found = r.Topics[0].Partitions[0]
		}
		return r.ErrorCode == 0
	})
	return found
}

func (c *rawConn) fetchCommitted(topic string) kmsg.FetchResponseTopicPartition {
	request := fetchRequest(topic, 0)
	request.IsolationLevel = 1
	return c.fetch(request)[0]
}

const longTimeout = 600_000

func TestTransactionRequests(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "transaction.state.log.num.partitions=2", "transaction.abort.timed.out.transaction.cleanup.interval.ms=20")

	t.Run("a write outside an open transaction is refused", func(t *testing.T) {
		c.createTopic("unadded", 1)
		x := c.txnProducer("unadded", false, longTimeout)
		requireCode(t, kerr.TransactionAbortable, x.put("unadded", 0, "early"))
		requireCode(t, kerr.TransactionAbortable, x.commitOffset("unadded", 1))
		requireCode(t, nil, x.add("unadded"))
		requireCode(t, nil, x.put("unadded", 0, "in time"))
		x.mustEnd(true)
		requireCode(t, kerr.TransactionAbortable, x.put("unadded", 1, "late"))
		require.EqualValues(t, 2, x.fetchCommitted("unadded").LastStableOffset)
	})

	t.Run("a broker's request verifies without adding, and adds for several producers", func(t *testing.T) {
		c.createTopic("batched", 1)
		x, y := c.txnProducer("batched-x", false, longTimeout), c.txnProducer("batched-y", false, longTimeout)
		ask := func(verifyOnly bool, topic string, producers ...txnProducer) []int16 {
			request := &kmsg.AddPartitionsToTxnRequest{Version: 5}
			for _, p := range producers {
				request.Transactions = append(request.Transactions, kmsg.AddPartitionsToTxnRequestTransaction{
					TransactionalID: p.id, ProducerID: p.producerID, ProducerEpoch: p.epoch, VerifyOnly: verifyOnly,
					Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: topic, Partitions: []int32{0}}},
				})
			}
			var codes []int16
			for _, answer := range call[*kmsg.AddPartitionsToTxnResponse](x.rawConn, request).Transactions {
				codes = append(codes, answer.Topics[0].Partitions[0].ErrorCode)
			}
			return codes
		}
		requireCode(t, nil, x.add("batched"))
		require.Equal(t, []int16{0, kerr.TransactionAbortable.Code}, ask(true, "batched", x, y))
		requireCode(t, kerr.TransactionAbortable, y.put("batched", 0, "early"))
		require.Equal(t, []int16{0, 0}, ask(false, "batched", x, y))
		requireCode(t, nil, y.put("batched", 0, "in time"))
		require.Equal(t, []int16{kerr.TopicAuthorizationFailed.Code}, ask(false, "__transaction_state", y))
	})

	t.Run("readers stop at an open transaction, and are told of an aborted one", func(t *testing.T) {
		c.createTopic("isolated", 1)
		x := c.txnProducer("isolated", true, longTimeout)
		x.mustProduce("isolated", 0, batchOf("plain"))
		requireCode(t, kerr.OutOfOrderSequenceNumber, x.put("isolated", 1, "overtaking"))
		requireCode(t, nil, x.put("isolated", 0, "doomed"))
		open := x.fetchCommitted("isolated")
		require.Equal(t, []string{"plain"}, valuesIn(t, open.RecordBatches))
		require.Equal(t, []int64{1, 2}, []int64{open.LastStableOffset, open.HighWatermark})
		require.EqualValues(t, 1, call[*kmsg.ListOffsetsResponse](x.rawConn, &kmsg.ListOffsetsRequest{Version: 2, ReplicaID: -1, IsolationLevel: 1, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: "isolated", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: -1}}},
		}}).Topics[0].Partitions[0].Offset)
		x.mustEnd(false)
		ended := x.fetchCommitted("isolated")
		require.EqualValues(t, 3, ended.LastStableOffset)
		require.Equal(t, []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: x.producerID, FirstOffset: 1}}, ended.AbortedTransactions)
		uncommitted := x.fetch(fetchRequest("isolated", 0))[0]
		require.Contains(t, valuesIn(t, uncommitted.RecordBatches), "doomed")
		require.Nil(t, uncommitted.AbortedTransactions)
	})

	t.Run("with an epoch a transaction, late requests cannot tear the next", func(t *testing.T) {
		c.createTopic("torn", 1)
		first := c.txnProducer("torn", true, longTimeout)
		requireCode(t, nil, first.put("torn", 0, "one"))
		second := first.mustEnd(true)
		require.Equal(t, second, first.mustEnd(true), "a repeat gets the same answer")
		requireCode(t, nil, second.put("torn", 0, "two"))
		_, code := first.end(true)
		requireCode(t, kerr.ProducerFenced, code)
		requireCode(t, kerr.InvalidProducerEpoch, first.put("torn", 1, "late"))
		require.Equal(t, "Ongoing", second.describe().State)
	})

	t.Run("a new producer aborts and fences the old", func(t *testing.T) {
		c.createTopic("fenced", 1)
		old := c.txnProducer("fenced", false, longTimeout)
		old.add("fenced")
		requireCode(t, nil, old.put("fenced", 0, "zombie"))
		c.txnProducer("fenced", false, longTimeout)
		require.Len(t, old.fetchCommitted("fenced").AbortedTransactions, 1)
		requireCode(t, kerr.InvalidProducerEpoch, old.put("fenced", 1, "zombie"))
		requireCode(t, kerr.ProducerFenced, old.add("fenced"))
		requireCode(t, kerr.InvalidProducerEpoch, call[*kmsg.EndTxnResponse](old.rawConn,
			&kmsg.EndTxnRequest{Version: 1, TransactionalID: old.id, ProducerID: old.producerID, ProducerEpoch: old.epoch}).ErrorCode)
	})

	t.Run("offsets count when their transaction commits", func(t *testing.T) {
		c.createTopic("offsets", 1)
		x := c.txnProducer("offsets", true, longTimeout)
		requireCode(t, nil, x.commitOffset("offsets", 5))
		requireCode(t, kerr.UnstableOffsetCommit, x.offset("offsets", true).ErrorCode)
		require.EqualValues(t, -1, x.offset("offsets", false).Offset)
		x = x.mustEnd(true)
		requireCode(t, nil, x.commitOffset("offsets", 9))
		x.mustEnd(false)
		require.EqualValues(t, 5, x.offset("offsets", true).Offset)
	})

	t.Run("what a vanished producer left pending is released at its timeout", func(t *testing.T) {
		c.createTopic("vanished", 1)
		x := c.txnProducer("vanished", true, 300)
		requireCode(t, nil, x.commitOffset("vanished", 5))
		eventually.True(t, "the offset is stable", func() bool { return x.offset("vanished", true).ErrorCode == 0 })
		require.EqualValues(t, -1, x.offset("vanished", true).Offset)
		_, code := x.end(true)
		requireCode(t, kerr.ProducerFenced, code)
	})

	t.Run("an operator finds and aborts a hung transaction", func(t *testing.T) {
		c.createTopic("hung", 1)
		x := c.txnProducer("hung", true, longTimeout)
		requireCode(t, nil, x.put("hung", 0, "v"))
		listed := call[*kmsg.ListTransactionsResponse](x.rawConn, &kmsg.ListTransactionsRequest{
			Version: 2, StateFilters: []string{"Ongoing", "Odd"}, DurationFilterMillis: -1, TransactionalIDPattern: new("h|hu.g"),
		})
		require.Equal(t, []string{"Odd"}, listed.UnknownStateFilters)
		require.Equal(t, []kmsg.ListTransactionsResponseTransactionState{{TransactionalID: "hung", ProducerID: x.producerID, TransactionState: "Ongoing"}}, listed.TransactionStates)
		producer := call[*kmsg.DescribeProducersResponse](x.rawConn, &kmsg.DescribeProducersRequest{
			Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "hung", Partitions: []int32{0}}},
		}).Topics[0].Partitions[0].ActiveProducers[0]
		require.Zero(t, producer.CurrentTxnStartOffset)
		mark := func(commit bool) int16 {
			return call[*kmsg.WriteTxnMarkersResponse](x.rawConn, &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				ProducerID: producer.ProducerID, ProducerEpoch: int16(producer.ProducerEpoch), CoordinatorEpoch: producer.CoordinatorEpoch, Committed: commit,
				Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "hung", Partitions: []int32{0}}},
			}}}).Markers[0].Topics[0].Partitions[0].ErrorCode
		}
		requireCode(t, kerr.InvalidRequest, mark(true))
		requireCode(t, nil, mark(false))
		require.Len(t, x.fetchCommitted("hung").AbortedTransactions, 1)
	})

	t.Run("an open transaction survives a restart", func(t *testing.T) {
		c.createTopic("restarted", 1)
		x := c.txnProducer("restarted", true, longTimeout)
		requireCode(t, nil, x.put("restarted", 0, "v"))
		requireCode(t, nil, x.commitOffset("restarted", 7))
		c.stop(1)
		c.start(1)
		x.rawConn = c.dial(1)
		requireCode(t, kerr.UnstableOffsetCommit, x.offset("restarted", true).ErrorCode)
		require.Zero(t, x.fetchCommitted("restarted").LastStableOffset)
		eventually.True(t, "the coordinator has loaded", func() bool { return x.describe().ErrorCode == 0 })
		x.mustEnd(true)
		require.EqualValues(t, 7, x.offset("restarted", true).Offset)
		require.EqualValues(t, 2, x.fetchCommitted("restarted").LastStableOffset)
	})
}

func TestAnUnusedTransactionalIDExpires(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "transaction.state.log.num.partitions=1", "transactional.id.expiration.ms=1", "transaction.remove.expired.transaction.cleanup.interval.ms=10")
	x := c.txnProducer("idle", true, longTimeout)
	eventually.True(t, "the ID is forgotten", func() bool { return x.describe().ErrorCode == kerr.TransactionalIDNotFound.Code })
	require.NotEqual(t, x.producerID, c.txnProducer("idle", true, longTimeout).producerID)
}

// Each broker in turn stops between a transaction's writes and its end, so the coordinator moves
// while transactions are open and while their markers are due.
func TestTransactionsOfBothProtocolVersionsSurviveCoordinatorFailover(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "transaction.state.log.num.partitions=3")
	c.createTopic("t", 3)
	common := []kgo.Opt{kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.AlwaysRetryEOF(), kgo.RequestRetries(1000)}
	producers := []*kgo.Client{
		c.client(append(common, kgo.TransactionalID("old"), kgo.MaxVersions(kversion.V3_7_0()))...),
		c.client(append(common, kgo.TransactionalID("new"))...),
	}
	ctx, committed := testContext(t), 0
	round := func(commit bool, meanwhile func()) {
		value := map[bool]string{true: "committed", false: "aborted"}[commit]
		for _, p := range producers {
			require.NoError(t, p.BeginTransaction())
			require.NoError(t, p.ProduceSync(ctx, kgo.StringRecord(value), kgo.StringRecord(value), kgo.StringRecord(value)).FirstErr())
		}
		meanwhile()
		for _, p := range producers {
			require.NoError(t, p.EndTransaction(ctx, kgo.TransactionEndTry(commit)))
		}
	}
	for id := range c.settings {
		round(false, func() { c.stop(id) })
		round(true, func() { c.start(id) })
		round(true, func() {})
		committed += 12
	}
	for _, record := range c.consume("t", committed, kgo.FetchIsolationLevel(kgo.ReadCommitted())) {
		require.Equal(t, "committed", string(record.Value))
	}
	require.Len(t, c.consume("t", committed*3/2), committed*3/2)
}
