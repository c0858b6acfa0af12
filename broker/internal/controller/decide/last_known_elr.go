package decide

import (
	"slices"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// An election of the longest log makes the best of a crash, which costs a log only its unflushed
// tail. It must not make an empty or lagging log the truth when the complete ones are gone, so a
// partition remembers which those were.

// addToLastKnownELR notes a replica that held every committed record and is losing that standing.
// Its log counts in an election only if it has reached leaderEpoch.
func (d *Draft) addToLastKnownELR(c *partitionChange, id, leaderEpoch int32) {
	if d.image.Cluster().Level >= version.LevelLastKnownELR && len(c.ISR) < int(c.MinISR) {
		c.LastKnownELR = append(c.lastKnownExcept([]int32{id}), metadata.LastKnownReplica{Broker: id, LeaderEpoch: leaderEpoch})
	}
}

func (c *partitionChange) lastKnownExcept(ids []int32) []metadata.LastKnownReplica {
	return filter(c.LastKnownELR, func(known metadata.LastKnownReplica) bool { return !slices.Contains(ids, known.Broker) })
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
func (q LogEndQuery) survivors() []metadata.LastKnownReplica {
	return filter(q.Partition.LastKnownELR, func(known metadata.LastKnownReplica) bool {
		answer, answered := q.Answers[known.Broker]
		return answered && (answer.End.LastEpoch >= known.LeaderEpoch || known.LeaderEpoch == 0 && answer.End.Offset > 0)
	})
}

// CompleteLogsLost reports whether every log that was known to be complete is gone.
func (q LogEndQuery) CompleteLogsLost() bool {
	return len(q.Partition.LastKnownELR) > 0 && len(q.survivors()) == 0
}

// electLongestLog makes one replica's log the truth, whatever an absent eligible replica holds.
func (c *partitionChange) electLongestLog(winner int32, q LogEndQuery) {
	c.Leader, c.ISR, c.ELR, c.LastKnownELR = winner, nil, nil, q.survivors()
	c.setISR([]int32{winner})
}

// NeedsUncleanElection reports whether a partition has no leader although all that an election
// waits for is running. Unless that election is just under way, every complete log is gone.
func NeedsUncleanElection(image *metadata.Image, p *metadata.Partition) bool {
	d := &Draft{image: image}
	return p.Leader == metadata.NoBroker && len(p.LastKnownELR) > 0 &&
		len(filter(p.Replicas, d.isLive)) == len(p.Replicas) && (!p.Recovering || d.everyBrokerLive())
}
