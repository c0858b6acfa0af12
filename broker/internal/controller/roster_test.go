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
	wait := func(r roster, ticks int) {
		for range ticks {
			r.age(tick, tick)
		}
	}
	for name, test := range map[string]struct {
		events func(roster, Heartbeat)
		fenced bool
	}{
		"less than a session of silence": {func(r roster, _ Heartbeat) { wait(r, 11) }, false},
		"a session of silence":           {func(r roster, _ Heartbeat) { wait(r, 12) }, true},
		"silence broken in time":         {func(r roster, beat Heartbeat) { wait(r, 11); r.hear(node, beat); wait(r, 11) }, false},
		"the controller's own stall":     {func(r roster, _ Heartbeat) { wait(r, 2); r.age(time.Hour, tick) }, false},
		"a refused connection":           {func(r roster, _ Heartbeat) { r.refused(node, 1) }, true},
		"a refusal older than a beat":    {func(r roster, beat Heartbeat) { r.hear(node, beat); r.refused(node, 1) }, false},
		"a new process on its node":      {func(r roster, _ Heartbeat) { r.hear(node, Heartbeat{Incarnation: "new"}) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			w, r := newWorld(t, 1), roster{12 * tick, map[metadata.NodeID]contact{}}
			beat := Heartbeat{Incarnation: w.image.Broker(1).Incarnation}
			r.hear(node, beat)
			test.events(r, beat)
			toFence, _ := r.review(w.image)
			require.Equal(t, test.fenced, len(toFence) == 1)
		})
	}
}

func TestABrokerIsUnfencedOnlyAtItsOwnPresentRequest(t *testing.T) {
	w, r := newWorld(t, 1), roster{time.Second, map[metadata.NodeID]contact{}}
	w.fence(1)
	epoch := w.process(1).Epoch
	unfenced := func() bool {
		_, toUnfence := r.review(w.image)
		return len(toUnfence) == 1
	}
	for asked, want := range map[int64]bool{0: false, epoch + 1: false, epoch: true} {
		r.hear(nodeOf(1), Heartbeat{Unfence: asked})
		require.Equal(t, want, unfenced())
	}
	r.hear(nodeOf(1), Heartbeat{Unfence: epoch})
	r.refused(nodeOf(1), r.contacts[nodeOf(1)].beats)
	require.False(t, unfenced())
}

func TestAnOutcomeIsAwaitedOnLiveBrokersOnly(t *testing.T) {
	w, r := newWorld(t, 2), roster{time.Second, map[metadata.NodeID]contact{}}
	r.hear(nodeOf(1), Heartbeat{Progress: raftfsm.Progress{Version: 5}})
	r.hear(nodeOf(2), Heartbeat{Progress: raftfsm.Progress{Version: 4}})
	require.True(t, r.applied(w.image, 4))
	require.False(t, r.applied(w.image, 5))
	w.fence(2)
	require.True(t, r.applied(w.image, 5))
}
