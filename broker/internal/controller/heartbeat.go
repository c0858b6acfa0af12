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
	t := c.awaitActive(ctx)
	if t == nil {
		return
	}
	defer peer.CloseOnDone(t.ctx, conn)()
	for {
		var beat Heartbeat
		_ = conn.SetDeadline(time.Now().Add(voterTimeoutSessions * t.heartbeats.sessionTimeout))
		if !c.Port.Receive(conn, peer.Heartbeats, &beat) || frame.Write(conn, t.onHeartbeat(from.Node, beat)) != nil {
			t.probe(t.ctx, from.Node)
			return
		}
	}
}

func (a *activeController) onHeartbeat(node metadata.NodeID, beat Heartbeat) HeartbeatResponse {
	a.mu.Lock()
	news, silent := a.heartbeats.RecordHeartbeat(node, beat), a.heartbeats.overdue()
	a.mu.Unlock()
	if news {
		a.heartbeatsChanged.Raise()
	}
	nodes, progress := a.raftNodes()
	return HeartbeatResponse{progress, VotersIncomplete(nodes, int(config.ClusterVoters.Get(a.Settings))), silent}
}

// probe calls a node to learn at once, rather than after a session, whether it is gone.
func (a *activeController) probe(ctx context.Context, node metadata.NodeID) {
	a.mu.Lock()
	beats := a.heartbeats.sessions[node].heartbeats
	a.mu.Unlock()
	if a.Port.IsDown(ctx, node) {
		a.mu.Lock()
		a.heartbeats.RecordRefusal(node, beats)
		a.mu.Unlock()
		a.heartbeatsChanged.Raise()
	}
}

// propagationTimeout bounds the wait for other brokers to apply an outcome.
const propagationTimeout = time.Second

func (a *activeController) awaitBrokers(ctx context.Context, version uint64) {
	ctx, cancel := context.WithTimeout(ctx, propagationTimeout)
	defer cancel()
	defer context.AfterFunc(a.ctx, cancel)()
	_ = notify.Until(ctx, a.heartbeatsChanged.Next, func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.heartbeats.allApplied(a.Log.Image(), version)
	})
}
