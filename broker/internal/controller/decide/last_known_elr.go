package decide

import (
	"slices"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// Electing the longest log is right after a crash, which costs each log only its unflushed tail. But
// if the complete logs are gone altogether, as after a disk replacement, the longest log may be empty
// or far behind. So a partition remembers which replicas last had every committed record: its last
// known ELR (KIP-966). If none of them still has its log, the operator must accept the loss.

// addToLastKnownELR records that a replica had every committed record and may have lost some. It does
// nothing while the ISR meets its minimum. See metadata.LastKnownReplica for leaderEpoch.
func (d *Draft) addToLastKnownELR(c *partitionChange, id, leaderEpoch int32) {
	if d.image.Cluster().Level >= version.LevelLastKnownELR && len(c.ISR) < int(c.MinISR) {
		c.LastKnownELR = append(c.lastKnownExcept([]int32{id}), metadata.LastKnownReplica{Broker: id, LeaderEpoch: leaderEpoch})
	}
}

func (c *partitionChange) lastKnownExcept(ids []int32) []metadata.LastKnownReplica {
	return filter(c.LastKnownELR, func(known metadata.LastKnownReplica) bool { return !slices.Contains(ids, known.Broker) })
}

// lastLedEpoch returns the last leader epoch in which the partition had a leader. The result is too
// high if the epoch has also risen since for a lost replica, which errs on the side of waiting for
// the operator. After a quorum recovery the epoch is unknown, and the result of 0 lets any log count.
func lastLedEpoch(p *metadata.Partition) int32 {
	switch {
	case p.Recovering:
		return 0
	case p.Leader == metadata.NoBroker:
		return max(0, p.LeaderEpoch-1)
	}
	return p.LeaderEpoch
}

// survivors lists the members of the last known ELR whose answers show that they still have their logs.
func (q LogEndQuery) survivors() []metadata.LastKnownReplica {
	return filter(q.Partition.LastKnownELR, func(known metadata.LastKnownReplica) bool {
		answer, answered := q.Answers[known.Broker]
		return answered && (answer.End.LastEpoch >= known.LeaderEpoch || known.LeaderEpoch == 0 && answer.End.Offset > 0)
	})
}

// completeLogsLost reports whether every log that was known to be complete is gone.
func (q LogEndQuery) completeLogsLost() bool {
	return len(q.Partition.LastKnownELR) > 0 && len(q.survivors()) == 0
}

// electLongestLog makes the winner the leader and the only member of the ISR. It empties the ELR,
// because a replica that is away will have to truncate to the winner's log.
func (c *partitionChange) electLongestLog(winner int32, q LogEndQuery) {
	c.raiseLeaderEpochPast(q.Answers[winner].End.LastEpoch) // The log may not have been loaded when it was reported.
	c.Leader, c.ISR, c.ELR, c.LastKnownELR = winner, nil, nil, q.survivors()
	c.setISR([]int32{winner})
}

// NeedsUncleanElection reports whether a partition has no leader although every broker that unclean
// recovery waits for is live. Unless the recovery is just under way, that means that every complete
// log is gone.
func NeedsUncleanElection(image *metadata.Image, p *metadata.Partition) bool {
	d := &Draft{image: image}
	return p.Leader == metadata.NoBroker && len(p.ELR) == 0 && len(p.LastKnownELR) > 0 &&
		len(d.onlineReplicas(p)) == len(p.Replicas) && (!p.Recovering || EveryLogDirOnline(image))
}
