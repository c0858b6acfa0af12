package controller

import (
	"time"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// voterTimeoutSessions is how many sessions a voter may be absent before another node gets its vote.
const voterTimeoutSessions = 5

// HeartbeatTracker is what one term's controller has heard from each node. It only informs decisions,
// and is never stored.
type HeartbeatTracker struct {
	sessionTimeout time.Duration
	sessions       map[metadata.NodeID]brokerSession
}

type brokerSession struct {
	last Heartbeat
	// heartbeats counts the heartbeats of this term.
	heartbeats int
	// sinceHeartbeat is the time since the last of them, less the time that the controller was stalled.
	sinceHeartbeat time.Duration
	// refused means that the node has refused a connection since.
	refused bool
}

func (h HeartbeatTracker) expired(c brokerSession) bool {
	return c.refused || c.sinceHeartbeat >= h.sessionTimeout
}

// heartbeating is not the opposite of absent: a new controller knows neither of a node.
func (h HeartbeatTracker) heartbeating(c brokerSession) bool {
	return c.heartbeats > 0 && !h.expired(c)
}

// inherit starts a node with the silence that went before this term. It may only have lacked a
// controller to call, so a third of a session is left to it.
func (h HeartbeatTracker) inherit(node metadata.NodeID, silence time.Duration) {
	h.sessions[node] = brokerSession{sinceHeartbeat: min(silence, h.sessionTimeout-h.sessionTimeout/3)}
}

// overdue is what the next controller should know: who is overdue.
func (h HeartbeatTracker) overdue() (overdue map[metadata.NodeID]time.Duration) {
	for node, c := range h.sessions {
		if c.sinceHeartbeat > h.sessionTimeout/3 {
			if overdue == nil {
				overdue = map[metadata.NodeID]time.Duration{}
			}
			overdue[node] = c.sinceHeartbeat
		}
	}
	return overdue
}

// RecordHeartbeat reports whether the heartbeat told anything new.
func (h HeartbeatTracker) RecordHeartbeat(node metadata.NodeID, beat Heartbeat) bool {
	before := h.sessions[node]
	h.sessions[node] = brokerSession{last: beat, heartbeats: before.heartbeats + 1}
	return beat != before.last || !h.heartbeating(before)
}

// RecordRefusal notes a refused connection, unless the node was heard after the attempt began.
func (h HeartbeatTracker) RecordRefusal(node metadata.NodeID, beatsBefore int) {
	if c := h.sessions[node]; c.heartbeats == beatsBefore {
		c.refused = true
		h.sessions[node] = c
	}
}

// Advance adds the time since the last tick to everyone's silence. A tick that comes late means that
// the controller was stalled, with heartbeats waiting unread, so the delay does not count.
func (h HeartbeatTracker) Advance(elapsed, tick time.Duration) {
	for node, c := range h.sessions {
		c.sinceHeartbeat += min(elapsed, 2*tick)
		h.sessions[node] = c
	}
}

func (h HeartbeatTracker) Expired() map[metadata.NodeID]bool {
	absent := map[metadata.NodeID]bool{}
	for node, c := range h.sessions {
		absent[node] = h.expired(c)
	}
	return absent
}

// Review names the brokers whose state is at odds with what has been heard from them.
func (h HeartbeatTracker) Review(image *metadata.Image) (toFence, toUnfence []BrokerIDAndEpoch) {
	for broker := range image.Brokers() {
		c := h.sessions[broker.Node]
		h.sessions[broker.Node] = c // a node that registers and is never heard must become absent too
		restarted := c.heartbeats > 0 && c.last.Incarnation != broker.Incarnation
		switch {
		case broker.State != metadata.Fenced && (h.expired(c) || restarted):
			toFence = append(toFence, IDAndEpochOf(broker))
		case broker.State == metadata.Fenced && h.heartbeating(c) && c.last.Unfence == broker.Epoch:
			toUnfence = append(toUnfence, IDAndEpochOf(broker))
		}
	}
	return toFence, toUnfence
}

// allApplied reports whether every live broker that is in touch has applied a version.
func (h HeartbeatTracker) allApplied(image *metadata.Image, version uint64) bool {
	for broker := range image.Brokers() {
		if c := h.sessions[broker.Node]; broker.State == metadata.Live && !h.expired(c) && c.last.Progress.Version < version {
			return false
		}
	}
	return true
}

// raftNodes describes the members, and the nodes that ask to become one.
func (h HeartbeatTracker) raftNodes(image *metadata.Image, members []raftfsm.Member, membership uint64) []RaftNode {
	var nodes []RaftNode
	listed := map[metadata.NodeID]bool{}
	for _, member := range members {
		c := h.sessions[member.Node]
		s := RaftNode{
			ID: member.Node, Member: true, Voter: member.Voter, Heartbeating: h.heartbeating(c), Expired: h.expired(c),
			CaughtUp: h.heartbeating(c) && c.last.Progress.ConfigurationIndex >= membership, AppliedVersion: c.last.Progress.Version,
		}
		if broker := BrokerOn(image, member.Node); broker != nil {
			s.Registered, s.Rack, s.State, s.Leaving = true, broker.Rack, broker.State, IsDrained(image, broker)
		} else {
			s.Leaving = image.RemovedBroker(member.Node) != nil
		}
		s.Dead = s.Expired && (!s.Registered || c.sinceHeartbeat >= voterTimeoutSessions*h.sessionTimeout)
		nodes, listed[member.Node] = append(nodes, s), true
	}
	for node, c := range h.sessions {
		if !listed[node] && h.heartbeating(c) {
			nodes = append(nodes, RaftNode{ID: node, Heartbeating: true})
		}
	}
	return nodes
}
