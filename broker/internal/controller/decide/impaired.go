package decide

import (
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// A replica on a full or slow disk holds up every write for as long as it leads or is in the ISR. So it
// gives way, but only to replicas that are less impaired. If all disks are equally bad nothing changes,
// and the ISR never falls below its minimum for this reason.

// HasImpairedReplicas reports whether WithdrawImpaired can have anything to do.
func HasImpairedReplicas(image *metadata.Image) bool {
	for broker := range image.Brokers() {
		if broker.HasImpairedLogDir() {
			return true
		}
	}
	return false
}

// WithdrawImpaired moves leadership away from impaired replicas, and takes them out of the ISR, wherever
// the other replicas can carry on. A change of leader is a leadership transfer.
func WithdrawImpaired(d *Draft) {
	d.updatePartitions(d.image.ImpairedPartitions(), func(partition *metadata.Partition) *metadata.Partition {
		c := changePartition(partition)
		replaceImpairedLeader(d, c)
		c.withdrawImpairedFollowers()
		return c.buildIfLeadershipChanged()
	})
}

func replaceImpairedLeader(d *Draft, c *partitionChange) {
	successors := filter(c.lessImpairedThan(c.Leader), d.isLive)
	// No follower can rejoin the ISR of a leader whose disk hangs, but an eligible one has every committed record.
	if len(successors) == 0 && c.ImpairmentOf(c.Leader) == metadata.DiskSlow {
		successors = filter(except(c.ELR, c.CrashedELR), func(id int32) bool {
			return d.isLive(id) && !c.IsOffline(id) && c.ImpairmentOf(id) == metadata.Unimpaired
		})
	}
	if len(successors) == 0 {
		return
	}
	p, prepared := d.preparedTransfer(c.old)
	if ready := except(except(successors, p.behind), p.unresponsive); prepared && len(ready) > 0 {
		if c.Leader = c.firstLive(ready, d.isLive); !slices.Contains(c.ISR, c.Leader) {
			c.setISR([]int32{c.Leader})
		}
	} else {
		d.wantTransfer(c.old, successors)
	}
}

// withdrawImpairedFollowers takes each follower out of the ISR if enough members are less impaired.
func (c *partitionChange) withdrawImpairedFollowers() {
	for _, replica := range c.ImpairedReplicas {
		id := replica.Broker
		if id != c.Leader && slices.Contains(c.ISR, id) && len(c.lessImpairedThan(id)) >= int(c.MinISR) {
			c.leaveISR(id)
		}
	}
}

// lessImpairedThan lists the members of the ISR whose disks are better than that of a replica.
func (c *partitionChange) lessImpairedThan(id int32) []int32 {
	return filter(c.ISR, func(member int32) bool { return c.ImpairmentOf(member) < c.ImpairmentOf(id) })
}

// setImpairment records the impairment of the brokers' replicas.
func (c *partitionChange) setImpairment(impairment metadata.Impairment, ids ...int32) {
	for _, id := range ids {
		if c.ImpairmentOf(id) == impairment {
			continue
		}
		c.ImpairedReplicas = filter(c.ImpairedReplicas, func(r metadata.ImpairedReplica) bool { return r.Broker != id })
		if impairment != metadata.Unimpaired {
			c.ImpairedReplicas = append(slices.Clip(c.ImpairedReplicas), metadata.ImpairedReplica{Broker: id, Impairment: impairment})
		}
	}
}

// impairments returns the impairment of each replica that a report names as full or slow.
func impairments(report metadata.LogDirReport) map[metadata.TopicIDPartition]metadata.Impairment {
	byKey := make(map[metadata.TopicIDPartition]metadata.Impairment, len(report.Slow)+len(report.Full))
	for _, key := range report.Slow {
		byKey[key] = metadata.DiskSlow
	}
	for _, key := range report.Full {
		byKey[key] = metadata.DiskFull
	}
	return byKey
}
