package client

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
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

func TestAnAnswerKeepsEveryErrorCodeButOnlyTheFirstMessages(t *testing.T) {
	request := decide.ElectionRequest{Partitions: make([]decide.TopicPartition, 20_000)}
	for i := range request.Partitions {
		request.Partitions[i].Topic = strings.Repeat("\x01", 300)
	}
	call := decode(t, "elect-leaders", request)
	require.NoError(t, call.Decide(decide.NewDraft(decide.Inputs{Image: metadata.NewImage()})))
	body, err := call.EncodeResult()
	require.NoError(t, err)
	require.Less(t, len(body), 9<<20)
	var refusals []*kafkaerr.Error
	require.NoError(t, frame.Unmarshal(body, asStruct(&refusals)))
	require.Len(t, refusals, len(request.Partitions))
	require.ErrorContains(t, refusals[0], "does not exist")
	require.Equal(t, kafkaerr.New(kerr.UnknownTopicOrPartition, "UNKNOWN_TOPIC_OR_PARTITION"), refusals[len(refusals)-1])
}

func TestARequestThatRepeatsALongNameForEachPartitionIsRefusedBeforeItIsEncoded(t *testing.T) {
	partition := decide.TopicPartition{Topic: strings.Repeat("a", 32_000)}
	_, err := new(Client).ElectLeaders(t.Context(), slices.Repeat([]decide.TopicPartition{partition}, 2200), false)
	require.ErrorIs(t, err, kerr.PolicyViolation)
	reassignments := slices.Repeat([]decide.Reassignment{{Partition: partition}}, 2200)
	_, err = new(Client).Reassign(t.Context(), reassignments, false)
	require.ErrorIs(t, err, kerr.PolicyViolation)
}
