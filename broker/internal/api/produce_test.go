package api

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/metadata"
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
