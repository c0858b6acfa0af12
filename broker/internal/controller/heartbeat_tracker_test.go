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
	wait := func(h *HeartbeatTracker, ticks int) {
		for range ticks {
			h.Advance(tick, tick)
		}
	}
	for name, test := range map[string]struct {
		events func(*HeartbeatTracker)
		fenced bool
	}{
		"less than a session without a heartbeat": {func(h *HeartbeatTracker) { wait(h, 11) }, false},
		"a session without a heartbeat":           {func(h *HeartbeatTracker) { wait(h, 12) }, true},
		"a heartbeat just in time":                {func(h *HeartbeatTracker) { wait(h, 11); h.RecordHeartbeat(node, heartbeat); wait(h, 11) }, false},
		"the controller's own stall":              {func(h *HeartbeatTracker) { wait(h, 2); h.Advance(time.Hour, tick) }, false},
		"a refused connection":                    {func(h *HeartbeatTracker) { h.RecordRefusal(node, 1) }, true},
		"a refusal older than a heartbeat":        {func(h *HeartbeatTracker) { h.RecordHeartbeat(node, heartbeat); h.RecordRefusal(node, 1) }, false},
		"a new process on its node":               {func(h *HeartbeatTracker) { h.RecordHeartbeat(node, Heartbeat{Incarnation: "new"}) }, true},
		"a new controller leaves it some time":    {func(h *HeartbeatTracker) { h.StartSession(node, time.Hour); wait(h, 3) }, false},
		"but only a third of a session":           {func(h *HeartbeatTracker) { h.StartSession(node, time.Hour); wait(h, 4) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			h := NewHeartbeatTracker(12 * tick)
			h.RecordHeartbeat(node, heartbeat)
			test.events(h)
			toFence, _ := h.Review(brokersIn(metadata.Live))
			require.Equal(t, test.fenced, len(toFence) == 1)
		})
	}
}

func TestABrokerIsUnfencedOnlyWhileItsCurrentProcessAsks(t *testing.T) {
	h := NewHeartbeatTracker(time.Second)
	unfenced := func() bool {
		_, toUnfence := h.Review(brokersIn(metadata.Fenced))
		return len(toUnfence) == 1
	}
	for asked, want := range map[int64]bool{0: false, brokerEpoch + 1: false, brokerEpoch: true} {
		h.RecordHeartbeat(nodeOf(1), Heartbeat{Unfence: asked})
		require.Equal(t, want, unfenced())
	}
	h.RecordHeartbeat(nodeOf(1), Heartbeat{Unfence: brokerEpoch})
	h.RecordRefusal(nodeOf(1), h.HeartbeatCount(nodeOf(1)))
	require.False(t, unfenced())
}

func TestAnOutcomeIsAwaitedOnLiveBrokersOnly(t *testing.T) {
	h := NewHeartbeatTracker(time.Second)
	h.RecordHeartbeat(nodeOf(1), Heartbeat{Progress: raftfsm.Progress{Version: 5}})
	h.RecordHeartbeat(nodeOf(2), Heartbeat{Progress: raftfsm.Progress{Version: 4}})
	require.True(t, h.allApplied(brokersIn(metadata.Live, metadata.Live), 4))
	require.False(t, h.allApplied(brokersIn(metadata.Live, metadata.Live), 5))
	require.True(t, h.allApplied(brokersIn(metadata.Live, metadata.Fenced), 5))
}
