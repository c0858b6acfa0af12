package controller

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

const brokerEpoch = 7

func nodeOf(id int32) metadata.NodeID { return metadata.NodeID(fmt.Sprint("node-", id)) }

// brokersIn returns an Image with one broker in each of the states, numbered from 1.
func brokersIn(states ...metadata.BrokerState) *metadata.Image {
	var records []metadata.Record
	for i, state := range states {
		id := int32(i + 1)
		records = append(records, metadata.Record{Broker: &metadata.Broker{ID: id, Node: nodeOf(id), Epoch: brokerEpoch, Incarnation: "first", State: state}})
	}
	image, _ := metadata.NewImage().Apply(1, records)
	return image
}

func TestWhatFencesABroker(t *testing.T) {
	const tick = 250 * time.Millisecond
	node, heartbeat := nodeOf(1), Heartbeat{Incarnation: "first"}
	wait := func(h *heartbeatTracker, ticks int) {
		for range ticks {
			h.advance(tick, tick)
		}
	}
	for name, test := range map[string]struct {
		events func(*heartbeatTracker)
		fenced bool
	}{
		"less than a session without a heartbeat": {func(h *heartbeatTracker) { wait(h, 11) }, false},
		"a session without a heartbeat":           {func(h *heartbeatTracker) { wait(h, 12) }, true},
		"a heartbeat just in time":                {func(h *heartbeatTracker) { wait(h, 11); h.recordHeartbeat(node, heartbeat); wait(h, 11) }, false},
		"the controller's own stall":              {func(h *heartbeatTracker) { wait(h, 2); h.advance(time.Hour, tick) }, false},
		"a refused connection":                    {func(h *heartbeatTracker) { h.recordDown(node, 1) }, true},
		"a refusal older than a heartbeat":        {func(h *heartbeatTracker) { h.recordHeartbeat(node, heartbeat); h.recordDown(node, 1) }, false},
		"a new process on its node":               {func(h *heartbeatTracker) { h.recordHeartbeat(node, Heartbeat{Incarnation: "new"}) }, true},
		"a new controller leaves it some time":    {func(h *heartbeatTracker) { h.startSession(node, time.Hour); wait(h, 3) }, false},
		"but only a third of a session":           {func(h *heartbeatTracker) { h.startSession(node, time.Hour); wait(h, 4) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHeartbeatTracker(12 * tick)
			h.recordHeartbeat(node, heartbeat)
			test.events(h)
			toFence, _ := h.review(brokersIn(metadata.Live))
			require.Equal(t, test.fenced, len(toFence) == 1)
		})
	}
}

func TestABrokerIsUnfencedOnlyWhileItsCurrentProcessAsks(t *testing.T) {
	h := newHeartbeatTracker(time.Second)
	unfenced := func() bool {
		_, toUnfence := h.review(brokersIn(metadata.Fenced))
		return len(toUnfence) == 1
	}
	for asked, want := range map[int64]bool{0: false, brokerEpoch + 1: false, brokerEpoch: true} {
		h.recordHeartbeat(nodeOf(1), Heartbeat{Unfence: asked})
		require.Equal(t, want, unfenced())
	}
	h.recordHeartbeat(nodeOf(1), Heartbeat{Unfence: brokerEpoch})
	h.recordDown(nodeOf(1), h.heartbeatCount(nodeOf(1)))
	require.False(t, unfenced())
}

func TestAnOutcomeIsAwaitedOnLiveBrokersOnly(t *testing.T) {
	h := newHeartbeatTracker(time.Second)
	h.recordHeartbeat(nodeOf(1), Heartbeat{Progress: raftfsm.Progress{Version: 5}})
	h.recordHeartbeat(nodeOf(2), Heartbeat{Progress: raftfsm.Progress{Version: 4}})
	require.True(t, h.allApplied(brokersIn(metadata.Live, metadata.Live), 4))
	require.False(t, h.allApplied(brokersIn(metadata.Live, metadata.Live), 5))
	require.True(t, h.allApplied(brokersIn(metadata.Live, metadata.Fenced), 5))
}
