package decide

import (
	"slices"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// A replica that syncs all it acknowledges stays eligible through a crash. But a snapshot of a running
// broker's disk looks just like that disk after a crash, and an operator may well restore one after an
// outage. Electing it would truncate the other replicas. So a crashed replica is not elected unseen: the
// controller asks the live replicas for their log ends, and elects the longest.

// addToCrashedELR records that a replica has come back from a crash, if it is in the ELR.
func (d *Draft) addToCrashedELR(c *partitionChange, id int32) {
	if d.image.Cluster().Level >= version.LevelCrashedELR && len(c.Replicas) > 1 && slices.Contains(c.ELR, id) && !slices.Contains(c.CrashedELR, id) {
		c.CrashedELR = append(slices.Clip(c.CrashedELR), id)
	}
}

// canElectCrashed reports whether the online replicas include an eligible one, and another to compare it
// with. One that a reassignment is still filling does not count. A commit needs two replicas as well, so
// the wait seldom delays one. With a minimum ISR of one it would, and so there is no wait.
func canElectCrashed(p *metadata.Partition, online []int32) bool {
	filling := except(p.AddingReplicas(), p.ELR)
	return len(eligibleAmong(p, online)) > 0 && len(except(online, filling)) >= min(2, int(p.MinISR))
}

// required returns those of the brokers whose answers an election needs. A replica on a hung disk never
// answers, and must not keep a crashed one from leading.
func (q LogEndQuery) required(brokers []int32) []int32 {
	if rest := q.withoutHung(brokers); canElectCrashed(q.Partition, rest) {
		return rest
	}
	return brokers
}

// withoutHung leaves out the replicas that are on slow disks and have not answered.
func (q LogEndQuery) withoutHung(brokers []int32) []int32 {
	return filter(brokers, func(id int32) bool {
		_, answered := q.Answers[id]
		return answered || q.Partition.ImpairmentOf(id) != metadata.DiskSlow
	})
}

// HasOnlineELR reports whether an eligible replica is online. An election then loses no committed record.
func HasOnlineELR(image *metadata.Image, p *metadata.Partition) bool {
	return len(eligibleAmong(p, (&Draft{image: image}).onlineReplicas(p))) > 0
}

// eligibleAmong returns those of the brokers that are in the ELR.
func eligibleAmong(p *metadata.Partition, brokers []int32) []int32 {
	return filter(brokers, func(id int32) bool { return slices.Contains(p.ELR, id) })
}

// electFromAnswers elects one of the brokers, which have all answered.
//
// If one of them is eligible, a log that is at least as long has every committed record too, so the ELR
// stays. An eligible replica wins a tie, and no corrupt log is elected in its place.
func (d *Draft) electFromAnswers(c *partitionChange, brokers []int32, q LogEndQuery) {
	eligible := eligibleAmong(&c.Partition, brokers)
	if len(eligible) == 0 {
		c.electLongestLog(q.longest(d, brokers), q)
		return
	}
	candidates := filter(brokers, func(id int32) bool { return slices.Contains(eligible, id) || !q.Answers[id].End.Corrupt })
	best := q.Answers[q.longest(d, candidates)].End
	isBest := func(id int32) bool { return compareLogs(q.Answers[id].End, best) == 0 }
	if c.Leader = c.firstLive(eligible, isBest); c.Leader == metadata.NoBroker {
		c.Leader = c.firstLive(candidates, isBest)
	}
	c.setISR([]int32{c.Leader})
}
