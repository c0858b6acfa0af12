package controller

import (
	"cmp"
	"slices"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// possibleVoters lowers the wanted number of voters to what a cluster that shrinks can keep.
func possibleVoters(seats []seat, wanted int) int {
	remaining := len(filter(seats, func(s seat) bool { return s.registered && !s.leaving }))
	return max(min(wanted, remaining-1+remaining%2), 1)
}

// relieveLeavers takes the votes of voters that leave, once others have been given theirs. The
// leader's own is left to its heir.
func relieveLeavers(voters, spares []seat, self metadata.NodeID, wanted int) step {
	stayers := filter(voters, func(s seat) bool { return !s.leaving })
	if len(stayers) < wanted && len(spares) > 0 {
		return step{raftfsm.Promote, slices.MinFunc(spares, byRackmates(stayers)).node}
	}
	for _, leaver := range voters {
		rest := filter(voters, func(s seat) bool { return s.node != leaver.node })
		if leaver.leaving && leaver.node != self && len(filter(rest, func(s seat) bool { return s.current })) > len(rest)/2 {
			return step{raftfsm.Demote, leaver.node}
		}
	}
	return step{}
}

// byRackmates puts first the seat whose rack has the fewest of the voters.
func byRackmates(voters []seat) func(a, b seat) int {
	inRack := func(s seat) int { return len(filter(voters, func(v seat) bool { return v.rack == s.rack })) }
	return func(a, b seat) int { return cmp.Compare(inRack(a), inRack(b)) }
}

// heir is the voter to pass the leadership to if the leader is leaving, and otherwise "".
func heir(seats []seat, self metadata.NodeID) metadata.NodeID {
	if !slices.ContainsFunc(seats, func(s seat) bool { return s.node == self && s.leaving }) {
		return ""
	}
	node, _ := successor(filter(seats, func(s seat) bool { return !s.leaving }), self)
	return node
}
