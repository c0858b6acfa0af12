package controller

import (
	"slices"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// An election of the longest log makes the best of a crash, which costs a log only its unflushed
// tail. It must not make an empty or lagging log the truth when the complete ones are gone, so a
// partition remembers which those were.

// rememberEligible notes a replica that held every committed record and is losing that standing.
// Its log counts in an election only if it has reached leaderEpoch.
func (d *draft) rememberEligible(r *revision, id, leaderEpoch int32) {
	if d.image.Cluster().Level >= version.LevelLastKnownELR && len(r.ISR) < int(r.MinISR) {
		r.LastKnownELR = append(r.lastKnownExcept([]int32{id}), metadata.LastKnownReplica{Broker: id, LeaderEpoch: leaderEpoch})
	}
}

func (r *revision) lastKnownExcept(ids []int32) []metadata.LastKnownReplica {
	return filter(r.LastKnownELR, func(known metadata.LastKnownReplica) bool { return !slices.Contains(ids, known.Broker) })
}

// lastLedEpoch is the last epoch in which the partition had a leader. If it has since lost a
// replica too, the result is too high, and so asks for the operator once too often. After a
// recovery the epoch is not known, and any log counts.
func lastLedEpoch(p *metadata.Partition) int32 {
	switch {
	case p.Recovering:
		return 0
	case p.Leader == metadata.NoBroker:
		return max(0, p.LeaderEpoch-1)
	}
	return p.LeaderEpoch
}

// survivors lists the last known eligible replicas whose answers show that they still have their logs.
func (q inquiry) survivors() []metadata.LastKnownReplica {
	return filter(q.partition.LastKnownELR, func(known metadata.LastKnownReplica) bool {
		answer, answered := q.answers[known.Broker]
		return answered && (answer.end.LastEpoch >= known.LeaderEpoch || known.LeaderEpoch == 0 && answer.end.Offset > 0)
	})
}

// lost reports whether every log that was known to be complete is gone.
func (q inquiry) lost() bool {
	return len(q.partition.LastKnownELR) > 0 && len(q.survivors()) == 0
}

// electAlone makes one replica's log the truth, whatever an absent eligible replica holds.
func (r *revision) electAlone(winner int32, q inquiry) {
	r.Leader, r.ISR, r.ELR, r.LastKnownELR = winner, nil, nil, q.survivors()
	r.setISR([]int32{winner})
}

// NeedsUncleanElection reports whether a partition has no leader although all that an election
// waits for is running. Unless that election is just under way, every complete log is gone.
func NeedsUncleanElection(image *metadata.Image, p *metadata.Partition) bool {
	d := &draft{image: image}
	return p.Leader == metadata.NoBroker && len(p.LastKnownELR) > 0 &&
		len(filter(p.Replicas, d.live)) == len(p.Replicas) && (!p.Recovering || d.everyBrokerLive())
}
