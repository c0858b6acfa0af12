package api

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

func TestADeclinedProduceLeavesNoTraceUntilItRunsAgain(t *testing.T) {
	for want, authorizer := range map[*kerr.Error]*auth.Authorizer{kerr.UnknownTopicOrPartition: nil, kerr.TopicAuthorizationFailed: {}} {
		core, logged := observer.New(zap.WarnLevel)
		access := NewAccessControl(AccessOptions{Image: metadata.NewImage, Authorizer: authorizer, Logger: zap.New(core)})
		h := &produceHandler{image: metadata.NewImage}
		c := &connection{caller: access.newCaller(new(net.TCPAddr)), producer: producerState{received: func() int64 { return 100 }}}
		request := &wire.Request{Body: &kmsg.ProduceRequest{
			Version: 9, Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: "orders", Partitions: make([]kmsg.ProduceRequestTopicPartition, 1)}},
		}}

		_, err := h.tryProduce(c, request)
		require.ErrorIs(t, err, wire.ErrWouldWait)
		require.Zero(t, logged.Len())
		require.Empty(t, c.producer.failures.byPartition)

		pending, err := h.produce(t.Context(), c, request)
		require.NoError(t, err)
		require.Equal(t, want.Code, pending.Response(t.Context()).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
		require.Equal(t, 1, logged.Len()+len(c.producer.failures.byPartition), "a denial is logged, and a retriable failure is kept")
	}
}

func TestTryProduceDeclinesOnlyTheTransactionalWritesThatNeedTheCoordinator(t *testing.T) {
	b := startSoleBroker(t)
	leader, c := b.leader(t), b.connect()
	h := &produceHandler{self: 1, image: b.Image, settings: b.settings, replicas: b.replicas}
	transactional := func(sequence int32) batch.Batch {
		records := batch.Build([]batch.Record{{Timestamp: time.Now().UnixMilli(), Value: []byte("order")}})
		records.SetTransaction(7, 0, sequence)
		return records
	}
	try := func(records batch.Batch) (wire.PendingProduce, error) {
		defer c.producer.burst.Flush()
		return h.tryProduce(c, &wire.Request{Body: &kmsg.ProduceRequest{
			Version: 9, Acks: 1, TransactionID: new("checkout"), TimeoutMillis: 60_000,
			Topics: []kmsg.ProduceRequestTopic{{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}},
		}})
	}

	_, err := try(transactional(0))
	require.ErrorIs(t, err, wire.ErrWouldWait)
	require.Zero(t, leader.LogEndOffset())
	require.Empty(t, c.producer.failures.byPartition)

	// This is the append that Produce makes once the coordinator has verified the partition.
	_, err = leader.AppendTransactional(transactional(0), time.Now().UnixMilli(), replication.AckAll)
	require.NoError(t, err)

	pending, err := try(transactional(1))
	require.NoError(t, err)
	result := pending.Response(t.Context()).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	require.Zero(t, result.ErrorCode)
	require.EqualValues(t, 1, result.BaseOffset)
}
