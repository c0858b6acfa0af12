package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

func TestWhatFencesABroker(t *testing.T) {
	const tick = 250 * time.Millisecond
	node := nodeOf(1)
	wait := func(r HeartbeatTracker, ticks int) {
		for range ticks {
			r.Advance(tick, tick)
		}
	}
	for name, test := range map[string]struct {
		events func(HeartbeatTracker, Heartbeat)
		fenced bool
	}{
		"less than a session of silence": {func(r HeartbeatTracker, _ Heartbeat) { wait(r, 11) }, false},
		"a session of silence":           {func(r HeartbeatTracker, _ Heartbeat) { wait(r, 12) }, true},
		"silence broken in time":         {func(r HeartbeatTracker, beat Heartbeat) { wait(r, 11); r.RecordHeartbeat(node, beat); wait(r, 11) }, false},
		"the controller's own stall":     {func(r HeartbeatTracker, _ Heartbeat) { wait(r, 2); r.Advance(time.Hour, tick) }, false},
		"a refused connection":           {func(r HeartbeatTracker, _ Heartbeat) { r.RecordRefusal(node, 1) }, true},
		"a refusal older than a beat":    {func(r HeartbeatTracker, beat Heartbeat) { r.RecordHeartbeat(node, beat); r.RecordRefusal(node, 1) }, false},
		"a new process on its node":      {func(r HeartbeatTracker, _ Heartbeat) { r.RecordHeartbeat(node, Heartbeat{Incarnation: "new"}) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			w, r := newFixture(t, 1), HeartbeatTracker{12 * tick, map[metadata.NodeID]brokerSession{}}
			beat := Heartbeat{Incarnation: w.image.Broker(1).Incarnation}
			r.RecordHeartbeat(node, beat)
			test.events(r, beat)
			toFence, _ := r.Review(w.image)
			require.Equal(t, test.fenced, len(toFence) == 1)
		})
	}
}

func TestABrokerIsUnfencedOnlyAtItsOwnPresentRequest(t *testing.T) {
	w, r := newFixture(t, 1), HeartbeatTracker{time.Second, map[metadata.NodeID]brokerSession{}}
	w.fence(1)
	epoch := w.process(1).Epoch
	unfenced := func() bool {
		_, toUnfence := r.Review(w.image)
		return len(toUnfence) == 1
	}
	for asked, want := range map[int64]bool{0: false, epoch + 1: false, epoch: true} {
		r.RecordHeartbeat(nodeOf(1), Heartbeat{Unfence: asked})
		require.Equal(t, want, unfenced())
	}
	r.RecordHeartbeat(nodeOf(1), Heartbeat{Unfence: epoch})
	r.RecordRefusal(nodeOf(1), r.sessions[nodeOf(1)].heartbeats)
	require.False(t, unfenced())
}

func TestAnOutcomeIsAwaitedOnLiveBrokersOnly(t *testing.T) {
	w, r := newFixture(t, 2), HeartbeatTracker{time.Second, map[metadata.NodeID]brokerSession{}}
	r.RecordHeartbeat(nodeOf(1), Heartbeat{Progress: raftfsm.Progress{Version: 5}})
	r.RecordHeartbeat(nodeOf(2), Heartbeat{Progress: raftfsm.Progress{Version: 4}})
	require.True(t, r.allApplied(w.image, 4))
	require.False(t, r.allApplied(w.image, 5))
	w.fence(2)
	require.True(t, r.allApplied(w.image, 5))
}
