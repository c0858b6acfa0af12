package controller

import (
	"context"
	"net"
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// Heartbeat is sent at an interval, and whenever its content changes. Each is answered with a
// Status, and the first also asks for admission to Raft.
type Heartbeat struct {
	Incarnation string           `cbor:"1,keyasint"`
	Progress    raftfsm.Progress `cbor:"2,keyasint"`
	// Unfence is the broker's epoch, while it sees itself fenced and wants to be live.
	Unfence int64 `cbor:"3,keyasint,omitempty"`
}

// HeartbeatResponse is the controller's answer to a Heartbeat.
type HeartbeatResponse struct {
	Progress raftfsm.Progress `cbor:"1,keyasint"`
	// VotersIncomplete says why the voter set is not complete yet.
	VotersIncomplete string `cbor:"2,keyasint,omitempty"`
	// Overdue gives the silence of the nodes that are overdue, in case the receiver takes over.
	Overdue map[metadata.NodeID]time.Duration `cbor:"3,keyasint,omitempty"`
}

func (c *Controller) serveHeartbeats(ctx context.Context, conn net.Conn, from peer.Identity) {
	t := c.awaitTerm(ctx)
	if t == nil {
		return
	}
	defer peer.CloseOnDone(t.ctx, conn)()
	for {
		var beat Heartbeat
		_ = conn.SetDeadline(time.Now().Add(voterPatience * t.roster.session))
		if !c.Port.Receive(conn, peer.Heartbeats, &beat) || frame.Write(conn, t.hear(from.Node, beat)) != nil {
			t.check(t.ctx, from.Node)
			return
		}
	}
}

func (t *term) hear(node metadata.NodeID, beat Heartbeat) HeartbeatResponse {
	t.mu.Lock()
	news, silent := t.roster.hear(node, beat), t.roster.silent()
	t.mu.Unlock()
	if news {
		t.news.Raise()
	}
	seats, progress := t.seats()
	return HeartbeatResponse{progress, unsettled(seats, int(config.ClusterVoters.Get(t.Settings))), silent}
}

// check calls a node to learn at once, rather than after a session, whether it is gone.
func (t *term) check(ctx context.Context, node metadata.NodeID) {
	t.mu.Lock()
	beats := t.roster.contacts[node].beats
	t.mu.Unlock()
	if t.Port.IsDown(ctx, node) {
		t.mu.Lock()
		t.roster.refused(node, beats)
		t.mu.Unlock()
		t.news.Raise()
	}
}

// spreadTimeout bounds the wait for other brokers to apply an outcome.
const spreadTimeout = time.Second

func (t *term) awaitBrokers(ctx context.Context, version uint64) {
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	_ = notify.Until(ctx, t.news.Next, func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.roster.applied(t.Log.Image(), version)
	})
}
