package controller

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// seat is one node's standing in Raft.
type seat struct {
	node          metadata.NodeID
	member, voter bool
	// registered nodes hold a broker ID, and have a rack and a state.
	registered bool
	rack       string
	state      metadata.BrokerState
	// leaving nodes are drained or removed. They hold a vote only until others can do without it.
	leaving bool

	present, absent bool
	// dead nodes are not expected back: they were absent for long, or their broker ID has moved on.
	dead bool
	// current nodes are present and have applied the last change of members.
	current bool
	applied uint64
}

// fit nodes can take on a vote, or the leadership.
func (s seat) fit() bool { return s.current && s.registered && s.state == metadata.Live }

// step is one change of membership. The zero step changes nothing.
type step struct {
	change raftfsm.MemberChange
	node   metadata.NodeID
}

// nextStep moves the membership towards wanted voters, with every other node a non-voter.
func nextStep(seats []seat, self metadata.NodeID, wanted int) step {
	for _, s := range seats {
		switch {
		case !s.member:
			return step{raftfsm.AddNonvoter, s.node}
		case !s.voter && !s.registered && s.dead:
			return step{raftfsm.Remove, s.node}
		}
	}
	voters := filter(seats, func(s seat) bool { return s.voter })
	// A voter that misses a change may refuse its vote to the very node that is needed later.
	if slices.ContainsFunc(voters, func(s seat) bool { return !s.current && !s.dead }) {
		return step{}
	}
	spares := filter(seats, func(s seat) bool { return !s.voter && s.fit() && !s.leaving })
	wanted = possibleVoters(seats, wanted)
	others := filter(voters, func(s seat) bool { return s.node != self })
	dead := filter(others, func(s seat) bool { return s.dead })
	switch {
	case len(dead) > 0 && (len(spares) > 0 || len(voters) > wanted):
		return step{raftfsm.Demote, dead[0].node}
	case slices.ContainsFunc(voters, func(s seat) bool { return s.leaving }):
		return relieveLeavers(voters, spares, self, wanted)
	case len(voters) > wanted:
		return step{raftfsm.Demote, slices.MaxFunc(others, byRackmates(voters)).node}
	// An even number of voters survives no more failures than one fewer, so it is only passed through.
	case len(voters) < wanted && len(spares) > len(voters)%2:
		return step{raftfsm.Promote, slices.MinFunc(spares, byRackmates(voters)).node}
	}
	return step{}
}

// unsettled says why the voter set is not complete yet, or is "".
func unsettled(seats []seat, wanted int) string {
	voters := filter(seats, func(s seat) bool { return s.voter && s.registered })
	available := len(voters) + len(filter(seats, func(s seat) bool {
		return !s.voter && !s.leaving && s.registered && s.present && s.state != metadata.InControlledShutdown
	}))
	if possible := min(wanted, available-1+available%2); len(voters) < possible {
		return fmt.Sprintf("the cluster has %d of its %d voters", len(voters), possible)
	}
	if slices.ContainsFunc(voters, func(s seat) bool { return !s.current && !s.absent }) {
		return "a voter is catching up with the metadata log"
	}
	return ""
}

// successor is the voter best placed to take over the leadership. It is "" if none is fit, and
// then expected tells whether one soon will be.
func successor(seats []seat, self metadata.NodeID) (node metadata.NodeID, expected bool) {
	live := filter(seats, func(s seat) bool { return s.voter && s.node != self && s.state == metadata.Live && !s.absent })
	fit := filter(live, seat.fit)
	if len(fit) == 0 {
		return "", len(live) > 0
	}
	return slices.MaxFunc(fit, func(a, b seat) int { return cmp.Compare(a.applied, b.applied) }).node, true
}
