package controller

import (
	"cmp"
	"slices"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// possibleVoters lowers the wanted number of voters to what a cluster that shrinks can keep.
func possibleVoters(nodes []RaftNode, wanted int) int {
	remaining := len(filter(nodes, func(s RaftNode) bool { return s.Registered && !s.Leaving }))
	return max(min(wanted, remaining-1+remaining%2), 1)
}

// replaceLeavingVoters takes the votes of voters that leave, once others have been given theirs. The
// leader's own is left to its heir.
func replaceLeavingVoters(voters, spares []RaftNode, self metadata.NodeID, wanted int) QuorumChange {
	stayers := filter(voters, func(s RaftNode) bool { return !s.Leaving })
	if len(stayers) < wanted && len(spares) > 0 {
		return QuorumChange{raftfsm.Promote, slices.MinFunc(spares, byVotersInRack(stayers)).ID}
	}
	for _, leaver := range voters {
		rest := filter(voters, func(s RaftNode) bool { return s.ID != leaver.ID })
		if leaver.Leaving && leaver.ID != self && len(filter(rest, func(s RaftNode) bool { return s.CaughtUp })) > len(rest)/2 {
			return QuorumChange{raftfsm.Demote, leaver.ID}
		}
	}
	return QuorumChange{}
}

// byVotersInRack puts first the seat whose rack has the fewest of the voters.
func byVotersInRack(voters []RaftNode) func(a, b RaftNode) int {
	inRack := func(s RaftNode) int { return len(filter(voters, func(v RaftNode) bool { return v.Rack == s.Rack })) }
	return func(a, b RaftNode) int { return cmp.Compare(inRack(a), inRack(b)) }
}

// TransferTargetIfLeaving is the voter to pass the leadership to if the leader is leaving, and otherwise "".
func TransferTargetIfLeaving(nodes []RaftNode, self metadata.NodeID) metadata.NodeID {
	if !slices.ContainsFunc(nodes, func(s RaftNode) bool { return s.ID == self && s.Leaving }) {
		return ""
	}
	node, _ := RaftTransferTarget(filter(nodes, func(s RaftNode) bool { return !s.Leaving }), self)
	return node
}
