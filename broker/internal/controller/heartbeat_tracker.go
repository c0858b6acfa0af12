package controller

import (
	"time"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// voterTimeoutSessions is the number of session timeouts that a Raft voter may go without a
// heartbeat before another node replaces it.
const voterTimeoutSessions = 5

// heartbeatTracker keeps the heartbeat session of each node, for one controller term. It is never
// stored. It reads no clock and is not safe for concurrent use.
type heartbeatTracker struct {
	// sessionTimeout never changes, so it may be read without the owner's lock.
	sessionTimeout time.Duration
	sessions       map[metadata.NodeID]brokerSession
}

// brokerSession is one node's heartbeat session.
type brokerSession struct {
	last Heartbeat
	// heartbeats counts the heartbeats that this controller has received.
	heartbeats int
	// sinceHeartbeat is the time since the last one, not counting stalls of the controller itself.
	sinceHeartbeat time.Duration
	// down means that the node has refused a connection since the last one, or has been found unreachable.
	down bool
}

// newHeartbeatTracker returns a tracker with no sessions.
func newHeartbeatTracker(sessionTimeout time.Duration) *heartbeatTracker {
	return &heartbeatTracker{sessionTimeout, map[metadata.NodeID]brokerSession{}}
}

// tick is how often advance is called.
func (h *heartbeatTracker) tick() time.Duration { return h.sessionTimeout / 12 }

func (h *heartbeatTracker) expired(s brokerSession) bool {
	return s.down || s.sinceHeartbeat >= h.sessionTimeout
}

// heartbeating reports whether the node has sent this controller a heartbeat, and has not expired
// since. Just after an election a node is neither heartbeating nor expired.
func (h *heartbeatTracker) heartbeating(s brokerSession) bool {
	return s.heartbeats > 0 && !h.expired(s)
}

// startSession starts a node's session in a new term, given the time since its last heartbeat to the
// previous controller. The node may only have been silent because there was no controller, so it
// always gets at least a third of the session timeout to reach this one.
func (h *heartbeatTracker) startSession(node metadata.NodeID, sinceHeartbeat time.Duration) {
	h.sessions[node] = brokerSession{sinceHeartbeat: min(sinceHeartbeat, h.sessionTimeout-h.sessionTimeout/3)}
}

// overdue returns HeartbeatResponse.Overdue: the nodes that have used up over a third of their session.
func (h *heartbeatTracker) overdue() (overdue map[metadata.NodeID]time.Duration) {
	for node, s := range h.sessions {
		if s.sinceHeartbeat > h.sessionTimeout/3 {
			if overdue == nil {
				overdue = map[metadata.NodeID]time.Duration{}
			}
			overdue[node] = s.sinceHeartbeat
		}
	}
	return overdue
}

// lateBrokers lists the unfenced brokers that have missed a heartbeat, and whose session has not ended.
func (h *heartbeatTracker) lateBrokers(image *metadata.Image, interval time.Duration) (late []*metadata.Broker) {
	limit := max(interval+interval/4, h.tick()*3/2) // A tick counts in full even if a heartbeat has only just arrived.
	for broker := range image.Brokers() {
		if s := h.sessions[broker.Node]; broker.State != metadata.Fenced && s.sinceHeartbeat > limit && !h.expired(s) {
			late = append(late, broker)
		}
	}
	return late
}

// recordHeartbeat renews a node's session. It reports whether the heartbeat differs from the last
// one, or comes from a node that was not heartbeating.
func (h *heartbeatTracker) recordHeartbeat(node metadata.NodeID, heartbeat Heartbeat) bool {
	before := h.sessions[node]
	h.sessions[node] = brokerSession{last: heartbeat, heartbeats: before.heartbeats + 1}
	return heartbeat != before.last || !h.heartbeating(before)
}

// heartbeatCount returns the number of heartbeats received from a node.
func (h *heartbeatTracker) heartbeatCount(node metadata.NodeID) int {
	return h.sessions[node].heartbeats
}

// recordDown ends the session of a node that has refused a connection or is unreachable. countBefore is the
// heartbeatCount from before the attempt: if a heartbeat has arrived since, the finding is out of date.
func (h *heartbeatTracker) recordDown(node metadata.NodeID, countBefore int) {
	if s := h.sessions[node]; s.heartbeats == countBefore {
		s.down = true
		h.sessions[node] = s
	}
}

// advance adds the time since the last tick to every session, but at most two ticks. A tick that
// comes later than that means that the controller itself was stalled, and heartbeats may be waiting
// unread.
func (h *heartbeatTracker) advance(elapsed, tick time.Duration) {
	for node, s := range h.sessions {
		s.sinceHeartbeat += min(elapsed, 2*tick)
		h.sessions[node] = s
	}
}

// expiredNodes says for each node whether its session has ended.
func (h *heartbeatTracker) expiredNodes() map[metadata.NodeID]bool {
	expired := map[metadata.NodeID]bool{}
	for node, s := range h.sessions {
		expired[node] = h.expired(s)
	}
	return expired
}

// review returns the brokers to fence, because their session has ended or another process sends
// their node's heartbeats, and the fenced brokers that ask to be unfenced.
func (h *heartbeatTracker) review(image *metadata.Image) (toFence, toUnfence []decide.BrokerIDAndEpoch) {
	for broker := range image.Brokers() {
		s := h.sessions[broker.Node]
		h.sessions[broker.Node] = s // A node that registers and never sends a heartbeat must expire too.
		restarted := s.heartbeats > 0 && s.last.Incarnation != broker.Incarnation
		switch {
		case broker.State != metadata.Fenced && (h.expired(s) || restarted):
			toFence = append(toFence, decide.IDAndEpochOf(broker))
		case broker.State == metadata.Fenced && h.heartbeating(s) && s.last.Unfence == broker.Epoch:
			toUnfence = append(toUnfence, decide.IDAndEpochOf(broker))
		}
	}
	return toFence, toUnfence
}

// allApplied reports whether every live broker whose session has not ended has applied a version.
func (h *heartbeatTracker) allApplied(image *metadata.Image, version uint64) bool {
	for broker := range image.Brokers() {
		if s := h.sessions[broker.Node]; broker.State == metadata.Live && !h.expired(s) && max(s.last.Progress.Version, s.last.AheadVersion) < version {
			return false
		}
	}
	return true
}

// raftNodes describes the Raft members, followed by the nodes that send heartbeats but are not
// members yet. configurationIndex is the index of the last change of members.
func (h *heartbeatTracker) raftNodes(image *metadata.Image, members []raftfsm.Member, configurationIndex uint64) []decide.RaftNode {
	nodes, isMember := h.describeMembers(image, members, configurationIndex), map[metadata.NodeID]bool{}
	for _, member := range members {
		isMember[member.Node] = true
	}
	for node, s := range h.sessions {
		if !isMember[node] && h.heartbeating(s) {
			nodes = append(nodes, decide.RaftNode{ID: node, Heartbeating: true})
		}
	}
	return nodes
}

func (h *heartbeatTracker) describeMembers(image *metadata.Image, members []raftfsm.Member, configurationIndex uint64) (nodes []decide.RaftNode) {
	for _, member := range members {
		s := h.sessions[member.Node]
		n := decide.RaftNode{
			ID: member.Node, Member: true, Voter: member.Voter, Heartbeating: h.heartbeating(s), Expired: h.expired(s),
			CaughtUp: h.heartbeating(s) && s.last.Progress.ConfigurationIndex >= configurationIndex, AppliedVersion: s.last.Progress.Version,
		}
		if broker := image.BrokerByNode(member.Node); broker != nil {
			n.Registered, n.Rack, n.State, n.Leaving = true, broker.Rack, broker.State, decide.IsDrained(image, broker)
		} else {
			n.Leaving = image.RemovedBroker(member.Node) != nil
		}
		n.Dead = n.Expired && (!n.Registered || s.sinceHeartbeat >= voterTimeoutSessions*h.sessionTimeout)
		nodes = append(nodes, n)
	}
	return nodes
}
