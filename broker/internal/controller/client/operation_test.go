package client

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
)

func decode(t *testing.T, name string, request any) *Call {
	t.Helper()
	body, err := frame.Marshal(0, request)
	require.NoError(t, err)
	call, err := Operations()[name].Decode(body)
	require.NoError(t, err)
	return call
}

func TestADecisionSeesWhatTheControllerFillsInButNotWhatAClientDoes(t *testing.T) {
	call := decode(t, "describe-quorum", DescribeQuorumRequest{Quorum{Leader: 9}})
	request := call.Request.(*DescribeQuorumRequest)
	require.Zero(t, request.Quorum)

	request.Quorum.Leader = 3
	require.NoError(t, call.Decide(nil))
	body, err := call.EncodeResult()
	require.NoError(t, err)
	var quorum Quorum
	require.NoError(t, frame.Unmarshal(body, &quorum))
	require.Equal(t, Quorum{Leader: 3}, quorum)
}

func TestOnlyWhatKafkaClientsSeeWaitsForEveryBroker(t *testing.T) {
	require.True(t, decode(t, "create-topics", decide.CreateTopicsRequest{}).AwaitBrokers)
	require.False(t, decode(t, "register", decide.RegisterRequest{}).AwaitBrokers)
	require.False(t, decode(t, "change-isr", decide.Report[metadata.ISRChange]{}).AwaitBrokers)
}

func TestAnUnreadableRequestIsRefused(t *testing.T) {
	for name, op := range Operations() {
		_, err := op.Decode([]byte{0xff})
		require.ErrorIs(t, err, kerr.InvalidRequest, name)
	}
}
