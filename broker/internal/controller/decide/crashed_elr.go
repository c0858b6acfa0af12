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
// with. The wait for that one delays no commit, which needs two replicas as well. With a minimum ISR of
// one it would, and so there is no wait.
func canElectCrashed(p *metadata.Partition, online []int32) bool {
	return len(except(p.ELR, online)) < len(p.ELR) && len(except(online, p.AddingReplicas())) >= min(2, int(p.MinISR))
}

func (d *Draft) onlineELR(p *metadata.Partition) []int32 {
	return filter(d.onlineReplicas(p), func(id int32) bool { return slices.Contains(p.ELR, id) })
}

// electFromAnswers elects a leader once every online replica has answered. longest is the one with the
// longest log.
//
// If one of them is eligible, a log that is at least as long has every committed record too, so the ELR
// stays. An eligible replica wins a tie, and no corrupt log is elected in its place.
func (d *Draft) electFromAnswers(c *partitionChange, longest int32, q LogEndQuery) {
	eligible := d.onlineELR(&c.Partition)
	if len(eligible) == 0 {
		c.electLongestLog(longest, q)
		return
	}
	candidates := filter(d.onlineReplicas(&c.Partition), func(id int32) bool { return slices.Contains(eligible, id) || !q.Answers[id].End.Corrupt })
	best := q.Answers[q.longest(d, candidates)].End
	isBest := func(id int32) bool { return compareLogs(q.Answers[id].End, best) == 0 }
	if c.Leader = c.firstLive(eligible, isBest); c.Leader == metadata.NoBroker {
		c.Leader = c.firstLive(candidates, isBest)
	}
	c.setISR([]int32{c.Leader})
}
