package controller

import (
	"context"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// Heartbeat tells the controller that a node is running, like Kafka's BrokerHeartbeat (KIP-631). A
// node sends one at a fixed interval, and whenever its content changes. The first heartbeat of a new
// node also asks for it to be added to Raft.
type Heartbeat struct {
	// Incarnation identifies the sending process. See metadata.Broker.
	Incarnation string `cbor:"1,keyasint"`
	// Progress says how far the sender has applied the metadata log.
	Progress raftfsm.Progress `cbor:"2,keyasint"`
	// Unfence is the broker's epoch while it is fenced and ready to be unfenced, and otherwise 0.
	Unfence int64 `cbor:"3,keyasint,omitempty"`
	// AheadVersion is the version of the sender's Image if that is ahead of Progress, and otherwise 0. See
	// raftfsm.Log.ApplyAhead.
	AheadVersion uint64 `cbor:"9,keyasint,omitempty"`
	// MetadataRoom is the space on the sender's disk that clients may fill with more metadata. It is negative
	// if there is too little already, and 0 if it is unknown. It is sent from version.LevelLogDirs on.
	MetadataRoom int64 `cbor:"10,keyasint,omitempty"`
}

// HeartbeatResponse is the controller's answer to a Heartbeat.
type HeartbeatResponse struct {
	// Progress says how far the controller has applied the metadata log.
	Progress raftfsm.Progress `cbor:"1,keyasint"`
	// VotersIncomplete says why the set of Raft voters is not complete yet. It is empty once it is.
	VotersIncomplete string `cbor:"2,keyasint,omitempty"`
	// Overdue gives the time since the last heartbeat of each node that is late. If the receiver
	// becomes the controller, it counts on from there rather than from zero.
	Overdue map[metadata.NodeID]time.Duration `cbor:"3,keyasint,omitempty"`
}

// serveHeartbeats answers one node's heartbeats until the connection breaks or the term ends.
func (c *Controller) serveHeartbeats(ctx context.Context, conn net.Conn, from peer.Identity) {
	a := c.awaitActive(ctx)
	if a == nil {
		return
	}
	defer peer.CloseOnDone(a.ctx, conn)()
	for {
		var heartbeat Heartbeat
		_ = conn.SetDeadline(time.Now().Add(voterTimeoutSessions * a.heartbeats.sessionTimeout))
		if !c.Port.Receive(conn, peer.Heartbeats, &heartbeat) || frame.Write(conn, a.onHeartbeat(from.Node, heartbeat)) != nil {
			a.probe(a.ctx, from.Node)
			return
		}
	}
}

func (a *activeController) onHeartbeat(node metadata.NodeID, heartbeat Heartbeat) HeartbeatResponse {
	a.mu.Lock()
	changed, overdue := a.heartbeats.recordHeartbeat(node, heartbeat), a.heartbeats.overdue()
	a.mu.Unlock()
	if changed {
		a.heartbeatsChanged.Raise()
	}
	progress := a.Log.Progress()
	return HeartbeatResponse{progress, a.votersIncomplete(progress), overdue}
}

// startSessions starts a heartbeat session for every known node, and probes each. A failed node,
// typically the previous controller, is then fenced without waiting for a whole session.
func (a *activeController) startSessions() {
	known := map[metadata.NodeID]bool{}
	for _, member := range a.Log.Members() {
		known[member.Node] = true
	}
	for broker := range a.Log.Image().Brokers() {
		known[broker.Node] = true
	}
	a.heartbeats = newHeartbeatTracker(config.BrokerSessionTimeout.Get(a.Settings))
	last, age := a.LastHeartbeatResponse()
	for node := range known {
		a.heartbeats.startSession(node, last.Overdue[node]+age)
	}
	for node := range known {
		a.tasks.Go(func() error {
			a.probe(a.ctx, node)
			return nil
		})
	}
}

// probe dials a node. If the connection is refused, the node's session ends at once.
func (a *activeController) probe(ctx context.Context, node metadata.NodeID) {
	a.mu.Lock()
	before := a.heartbeats.heartbeatCount(node)
	a.mu.Unlock()
	if a.Port.IsDown(ctx, node) {
		a.mu.Lock()
		a.heartbeats.recordDown(node, before)
		a.mu.Unlock()
		a.heartbeatsChanged.Raise()
	}
}

// advanceSessions tells the heartbeat tracker how time passes.
func (a *activeController) advanceSessions(ctx context.Context) error {
	tick := a.heartbeats.tick()
	a.checkLateBrokers(ctx)
	for last := time.Now(); notify.Sleep(ctx, tick, nil); {
		now := time.Now()
		a.mu.Lock()
		a.heartbeats.advance(now.Sub(last), tick)
		a.mu.Unlock()
		a.heartbeatsChanged.Raise()
		a.checkLateBrokers(ctx)
		last = now
	}
	return ctx.Err()
}

// fenceAndUnfence keeps the brokers' states in the metadata in line with their heartbeats.
func (a *activeController) fenceAndUnfence(ctx context.Context) error {
	return a.onEveryChange(ctx, func() {
		a.mu.Lock()
		image := a.Log.Image()
		toFence, toUnfence := a.heartbeats.review(image)
		last := make([]Heartbeat, len(toFence))
		for i, p := range toFence {
			last[i] = a.heartbeats.sessions[image.Broker(p.Broker).Node].last
		}
		a.mu.Unlock()
		if len(toFence)+len(toUnfence)+len(decide.StillInSync(image)) == 0 {
			return
		}
		a.submit(ctx, func(d *decide.Draft) {
			for _, p := range decide.StillInSync(d.Image()) {
				decide.Fence(d, p)
			}
			for i, p := range toFence {
				a.Logger.Info("fencing a broker that has stopped or fallen silent", zap.Int32("broker", p.Broker))
				decide.RecordAppliedVersion(d, p, last[i].Incarnation, last[i].Progress.Version)
				decide.Fence(d, p)
			}
			for _, p := range toUnfence {
				a.Logger.Info("a broker is live", zap.Int32("broker", p.Broker))
				decide.Unfence(d, p)
			}
		})
	})
}
