package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// RaftNode is one node's standing in Raft.
type RaftNode struct {
	ID            metadata.NodeID
	Member, Voter bool
	// Registered nodes hold a broker ID, and have a rack and a state.
	Registered bool
	Rack       string
	State      metadata.BrokerState
	// Leaving nodes are drained or removed. They hold a vote only until others can do without it.
	Leaving bool

	Heartbeating, Expired bool
	// Dead nodes are not expected back: they were absent for long, or their broker ID has moved on.
	Dead bool
	// CaughtUp nodes are present and have applied the last change of members.
	CaughtUp       bool
	AppliedVersion uint64
}

// canTakeOver nodes can take on a vote, or the leadership.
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

// QuorumChange is one change of membership. The zero step changes nothing.
type QuorumChange struct {
	Kind QuorumChangeKind
	Node metadata.NodeID
}

// NextQuorumChange moves the membership towards wanted voters, with every other node a non-voter.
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
	// A voter that misses a change may refuse its vote to the very node that is needed later.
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
	// An even number of voters survives no more failures than one fewer, so it is only passed through.
	case len(voters) < wanted && len(spares) > len(voters)%2:
		return QuorumChange{Promote, slices.MinFunc(spares, byVotersInRack(voters)).ID}
	}
	return QuorumChange{}
}

// VotersIncomplete says why the voter set is not complete yet, or is "".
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

// RaftTransferTarget is the voter best placed to take over the leadership. It is "" if none is ready, and
// then expected tells whether one soon will be.
func RaftTransferTarget(nodes []RaftNode, self metadata.NodeID) (node metadata.NodeID, expected bool) {
	live := filter(nodes, func(n RaftNode) bool { return n.Voter && n.ID != self && n.State == metadata.Live && !n.Expired })
	ready := filter(live, RaftNode.canTakeOver)
	if len(ready) == 0 {
		return "", len(live) > 0
	}
	return slices.MaxFunc(ready, func(a, b RaftNode) int { return cmp.Compare(a.AppliedVersion, b.AppliedVersion) }).ID, true
}

// possibleVoters lowers the wanted number of voters to what a cluster that shrinks can keep.
func possibleVoters(nodes []RaftNode, wanted int) int {
	remaining := len(filter(nodes, func(n RaftNode) bool { return n.Registered && !n.Leaving }))
	return max(min(wanted, remaining-1+remaining%2), 1)
}

// replaceLeavingVoters takes the votes of voters that leave, once others have been given theirs. The
// leader's own is left to its heir.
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

// byVotersInRack puts first the seat whose rack has the fewest of the voters.
func byVotersInRack(voters []RaftNode) func(a, b RaftNode) int {
	inRack := func(n RaftNode) int { return len(filter(voters, func(v RaftNode) bool { return v.Rack == n.Rack })) }
	return func(a, b RaftNode) int { return cmp.Compare(inRack(a), inRack(b)) }
}

// TransferTargetIfLeaving is the voter to pass the leadership to if the leader is leaving, and otherwise "".
func TransferTargetIfLeaving(nodes []RaftNode, self metadata.NodeID) metadata.NodeID {
	if !slices.ContainsFunc(nodes, func(n RaftNode) bool { return n.ID == self && n.Leaving }) {
		return ""
	}
	node, _ := RaftTransferTarget(filter(nodes, func(n RaftNode) bool { return !n.Leaving }), self)
	return node
}
