package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// RaftNode describes one node for the decisions about Raft membership. Every broker is a Raft member,
// but only cluster.voters of them vote.
type RaftNode struct {
	ID metadata.NodeID
	// Member is false for a node that sends heartbeats but has not been added to Raft yet.
	Member, Voter bool
	// Registered nodes hold a broker ID, and have a rack and a state.
	Registered bool
	Rack       string
	State      metadata.BrokerState
	// Leaving nodes are drained or removed. They keep their vote only until the quorum can do without it.
	Leaving bool

	// Heartbeating and Expired describe the heartbeat session. Both are false for a node that a new
	// controller has not heard from yet.
	Heartbeating, Expired bool
	// Dead nodes are not expected back. Their session expired long ago, or it has expired and they hold
	// no broker ID.
	Dead bool
	// CaughtUp nodes are heartbeating and have applied the last change of members.
	CaughtUp bool
	// AppliedVersion is the metadata version in the node's last heartbeat.
	AppliedVersion uint64
}

// canTakeOver reports whether the node can become a voter or, if it is one, the leader.
func (n RaftNode) canTakeOver() bool { return n.CaughtUp && n.Registered && n.State == metadata.Live }

// QuorumChangeKind is a way to change one node's Raft membership.
type QuorumChangeKind uint8

// A node joins as a non-voter, and gains or loses its vote only while it is a member.
const (
	AddNonvoter QuorumChangeKind = iota + 1
	Promote
	Demote
	Remove
)

// QuorumChange is one change of Raft membership. The zero value means that none is needed.
type QuorumChange struct {
	Kind QuorumChangeKind
	Node metadata.NodeID
}

// NextQuorumChange returns the next step towards the wanted number of voters, spread over the racks,
// with every other node a non-voter. Raft changes one member at a time. self is the Raft leader.
func NextQuorumChange(nodes []RaftNode, self metadata.NodeID, wanted int) QuorumChange {
	for _, n := range nodes {
		switch {
		case !n.Member:
			return QuorumChange{AddNonvoter, n.ID}
		case !n.Voter && !n.Registered && n.Dead:
			return QuorumChange{Remove, n.ID}
		}
	}
	voters := filter(nodes, func(n RaftNode) bool { return n.Voter })
	// Wait until every voter knows of the last change. One that has missed a change may later refuse to
	// vote for the only node that can win an election.
	if slices.ContainsFunc(voters, func(n RaftNode) bool { return !n.CaughtUp && !n.Dead }) {
		return QuorumChange{}
	}
	spares := filter(nodes, func(n RaftNode) bool { return !n.Voter && n.canTakeOver() && !n.Leaving })
	wanted = possibleVoters(nodes, wanted)
	others := filter(voters, func(n RaftNode) bool { return n.ID != self })
	dead := filter(others, func(n RaftNode) bool { return n.Dead })
	switch {
	case len(dead) > 0 && (len(spares) > 0 || len(voters) > wanted):
		return QuorumChange{Demote, dead[0].ID}
	case slices.ContainsFunc(voters, func(n RaftNode) bool { return n.Leaving }):
		return replaceLeavingVoters(voters, spares, self, wanted)
	case len(voters) > wanted:
		return QuorumChange{Demote, slices.MaxFunc(others, byVotersInRack(voters)).ID}
	// An even number of voters tolerates no more failures than one fewer. So from an odd number, promote
	// a node only if there is a second one to promote afterwards.
	case len(voters) < wanted && len(spares) > len(voters)%2:
		return QuorumChange{Promote, slices.MinFunc(spares, byVotersInRack(voters)).ID}
	}
	return QuorumChange{}
}

// VotersIncomplete says why the set of voters is not complete yet, or returns "" if it is.
func VotersIncomplete(nodes []RaftNode, wanted int) string {
	voters := filter(nodes, func(n RaftNode) bool { return n.Voter && n.Registered })
	available := len(voters) + len(filter(nodes, func(n RaftNode) bool {
		return !n.Voter && !n.Leaving && n.Registered && n.Heartbeating && n.State != metadata.InControlledShutdown
	}))
	if possible := min(wanted, available-1+available%2); len(voters) < possible {
		return fmt.Sprintf("the cluster has %d of its %d voters", len(voters), possible)
	}
	if slices.ContainsFunc(voters, func(n RaftNode) bool { return !n.CaughtUp && !n.Expired }) {
		return "a voter is catching up with the metadata log"
	}
	return ""
}

// RaftTransferTarget returns the live voter that has applied the most, to transfer the Raft leadership
// to. It returns "" if no voter is ready; expected then says whether one is still catching up.
func RaftTransferTarget(nodes []RaftNode, self metadata.NodeID) (node metadata.NodeID, expected bool) {
	live := filter(nodes, func(n RaftNode) bool { return n.Voter && n.ID != self && n.State == metadata.Live && !n.Expired })
	ready := filter(live, RaftNode.canTakeOver)
	if len(ready) == 0 {
		return "", len(live) > 0
	}
	return slices.MaxFunc(ready, func(a, b RaftNode) int { return cmp.Compare(a.AppliedVersion, b.AppliedVersion) }).ID, true
}

// possibleVoters caps the wanted number of voters at the largest odd number of nodes that are staying.
func possibleVoters(nodes []RaftNode, wanted int) int {
	remaining := len(filter(nodes, func(n RaftNode) bool { return n.Registered && !n.Leaving }))
	return max(min(wanted, remaining-1+remaining%2), 1)
}

// replaceLeavingVoters first promotes replacements, and then demotes the leaving voters as long as a
// majority of the rest is caught up. The leader never demotes itself: it transfers the leadership, and
// the next controller demotes it.
func replaceLeavingVoters(voters, spares []RaftNode, self metadata.NodeID, wanted int) QuorumChange {
	staying := filter(voters, func(n RaftNode) bool { return !n.Leaving })
	if len(staying) < wanted && len(spares) > 0 {
		return QuorumChange{Promote, slices.MinFunc(spares, byVotersInRack(staying)).ID}
	}
	for _, leaver := range voters {
		rest := filter(voters, func(n RaftNode) bool { return n.ID != leaver.ID })
		if leaver.Leaving && leaver.ID != self && len(filter(rest, func(n RaftNode) bool { return n.CaughtUp })) > len(rest)/2 {
			return QuorumChange{Demote, leaver.ID}
		}
	}
	return QuorumChange{}
}

// byVotersInRack returns a comparison that sorts nodes by the number of voters in their rack.
func byVotersInRack(voters []RaftNode) func(a, b RaftNode) int {
	inRack := func(n RaftNode) int { return len(filter(voters, func(v RaftNode) bool { return v.Rack == n.Rack })) }
	return func(a, b RaftNode) int { return cmp.Compare(inRack(a), inRack(b)) }
}

// TransferTargetIfLeaving returns the voter to transfer the Raft leadership to if the leader, self, is
// leaving the cluster. Otherwise it returns "".
func TransferTargetIfLeaving(nodes []RaftNode, self metadata.NodeID) metadata.NodeID {
	if !slices.ContainsFunc(nodes, func(n RaftNode) bool { return n.ID == self && n.Leaving }) {
		return ""
	}
	node, _ := RaftTransferTarget(filter(nodes, func(n RaftNode) bool { return !n.Leaving }), self)
	return node
}
