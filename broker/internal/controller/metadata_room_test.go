package controller

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func TestTheStoredAnswerOfARequestCountsAgainstTheRoom(t *testing.T) {
	t.Parallel()
	image, _ := brokersIn(metadata.BrokerState(0)).Apply(2, []metadata.Record{{Cluster: &metadata.Cluster{ID: "k", Level: version.MaxLevel}}})
	a := newDecidingController(defaultSettings(t))
	a.heartbeats.recordHeartbeat(nodeOf(1), Heartbeat{Incarnation: "first", MetadataRoom: 1 << 30})
	answer := make([]byte, 10_000)
	rand.Read(answer)
	call := &client.Call{AddsMetadata: true, EncodeResult: func() ([]byte, error) { return answer, nil }, Decide: func(d *decide.Draft) error {
		broker := metadata.Broker{ID: metadata.NoBroker, Node: nodeOf(2), MinLevel: 1, MaxLevel: version.MaxLevel}
		_, err := decide.Register(d, decide.RegisterRequest{Registration: decide.Registration{Broker: broker}})
		return err
	}}
	var body []byte
	require.NoError(t, a.decisionOf(1, call, &body)(decide.NewDraft(decide.Inputs{Image: image})))
	require.Greater(t, a.growth.recent, int64(len(answer)))
}

func TestChangesThatHeartbeatsDoNotShowYetCountAgainstTheRoom(t *testing.T) {
	t.Parallel()
	var growth metadataGrowth
	now, room := time.Now(), brokerRoom{2, 8 << 20}
	require.NoError(t, growth.admit("create-acls", 1<<20, room, now))
	require.NoError(t, growth.admit("create-acls", 1<<20, room, now.Add(roomDelay)))
	require.ErrorContains(t, growth.admit("create-acls", 1<<20, room, now.Add(roomDelay)), "on broker 2 has no room")
	require.NoError(t, growth.admit("create-acls", 1<<20, room, now.Add(2*roomDelay)))
}

func TestEachOperationHasASmallAllowanceWhileThereIsNoRoom(t *testing.T) {
	t.Parallel()
	var growth metadataGrowth
	now, none, admitted := time.Now(), brokerRoom{1, -1}, 0
	for ; growth.admit("create-topics", 1<<10, none, now) == nil; now = now.Add(time.Minute) {
		admitted++
	}
	require.Equal(t, allowanceBytes>>10, admitted)
	require.NoError(t, growth.admit("alter-configs", 1<<10, none, now))

	require.NoError(t, growth.admit("create-topics", 1<<10, brokerRoom{1, 1 << 20}, now))
	require.NoError(t, growth.admit("create-topics", 1<<10, none, now), "the allowance is renewed once there has been room")
}
