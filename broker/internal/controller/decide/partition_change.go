package decide

import (
	"reflect"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// partitionChange builds the next version of a partition, like Kafka's PartitionChangeBuilder. Its
// methods replace slices rather than modify them, because the slices are shared with the Image.
type partitionChange struct {
	metadata.Partition
	old *metadata.Partition
}

func changePartition(p *metadata.Partition) *partitionChange { return &partitionChange{*p, p} }

// setISR sets the ISR, and updates the ELR to match (KIP-966). While the ISR is below its minimum the
// high watermark cannot advance, so a replica that leaves the ISR then still has every committed
// record, and joins the ELR. Once the ISR meets its minimum again, the ELR is emptied. A leader that
// is not in the new ISR stops leading.
func (c *partitionChange) setISR(isr []int32) {
	var eligible []int32
	var lastKnown []metadata.LastKnownReplica
	if len(isr) < int(c.MinISR) {
		eligible = filter(c.Replicas, func(id int32) bool { return c.inISROrELR(id) && !slices.Contains(isr, id) })
		lastKnown = c.lastKnownExcept(isr)
	}
	c.ISR, c.ELR, c.LastKnownELR = isr, eligible, lastKnown
	if !slices.Contains(isr, c.Leader) {
		c.Leader = metadata.NoBroker
	}
}

func (c *partitionChange) inISROrELR(id int32) bool {
	return slices.Contains(c.ISR, id) || slices.Contains(c.ELR, id)
}

// leaveISR removes a replica that still has its data from the ISR. It may join the ELR.
func (c *partitionChange) leaveISR(id int32) { c.setISR(without(c.ISR, id)) }

// removeFromISRAndELR removes a replica that may have lost records that it acknowledged, and adds it
// to the last known ELR instead. See metadata.LastKnownReplica for leaderEpoch.
func (d *Draft) removeFromISRAndELR(c *partitionChange, id, leaderEpoch int32) {
	outdated := func(known metadata.LastKnownReplica) bool {
		return known.Broker == id && known.LeaderEpoch < leaderEpoch
	}
	if c.inISROrELR(id) || slices.ContainsFunc(c.LastKnownELR, outdated) {
		c.leaveISR(id)
		c.ELR = without(c.ELR, id)
		d.addToLastKnownELR(c, id, leaderEpoch)
	}
}

// elect gives a partition without a leader the first live replica, in assignment order, that is in
// the ISR or, failing that, in the ELR and neither offline nor back from a crash.
func (c *partitionChange) elect(live func(int32) bool) {
	if c.Leader != metadata.NoBroker {
		return
	}
	if c.Leader = c.firstLive(c.ISR, live); c.Leader != metadata.NoBroker {
		return
	}
	if c.Leader = c.firstLive(except(c.ELR, c.CrashedELR), live); c.Leader != metadata.NoBroker {
		c.setISR([]int32{c.Leader})
	}
}

// electPreferred elects the preferred replica if it is live and in sync, and its disk is as good as any.
func (c *partitionChange) electPreferred(live func(int32) bool) {
	if preferred := c.Replicas[0]; slices.Contains(c.ISR, preferred) && live(preferred) && len(c.lessImpairedThan(preferred)) == 0 {
		c.Leader = preferred
	}
}

// firstLive returns the first of the least impaired candidates, in assignment order, or NoBroker.
func (c *partitionChange) firstLive(among []int32, live func(int32) bool) int32 {
	first := metadata.NoBroker
	for _, id := range c.Replicas {
		if slices.Contains(among, id) && live(id) && !c.IsOffline(id) && (first == metadata.NoBroker || c.ImpairmentOf(id) < c.ImpairmentOf(first)) {
			first = id
		}
	}
	return first
}

// build returns the new partition with the partition epoch raised, and the leader epoch too if the
// leader has changed.
func (c *partitionChange) build() *metadata.Partition {
	next := c.Partition
	next.PartitionEpoch++
	next.CrashedELR = filter(next.CrashedELR, func(id int32) bool { return slices.Contains(next.ELR, id) })
	next.Recovering = next.Recovering && next.Leader == metadata.NoBroker
	if next.Leader != c.old.Leader {
		next.LeaderEpoch++
	}
	return &next
}

// buildIfLeadershipChanged is build, but returns nil if the leader, the ISR, the three lists of eligible
// replicas and the offline and impaired replicas are all unchanged. It is cheaper than buildIfChanged, for
// changes that touch nothing else.
func (c *partitionChange) buildIfLeadershipChanged() *metadata.Partition {
	if c.Leader == c.old.Leader && slices.Equal(c.ISR, c.old.ISR) && slices.Equal(c.ELR, c.old.ELR) &&
		slices.Equal(c.LastKnownELR, c.old.LastKnownELR) && slices.Equal(c.OfflineReplicas, c.old.OfflineReplicas) &&
		slices.Equal(c.ImpairedReplicas, c.old.ImpairedReplicas) && slices.Equal(c.CrashedELR, c.old.CrashedELR) {
		return nil
	}
	return c.build()
}

// buildIfChanged is build, but returns nil if nothing has changed. Removing a replica also raises the
// leader epoch: the broker deletes its log, so if it is added again the leader must not count on what
// it acknowledged before.
func (c *partitionChange) buildIfChanged() *metadata.Partition {
	c.RemovedReplicas = except(c.RemovedReplicas, c.Replicas)
	if reflect.DeepEqual(&c.Partition, c.old) {
		return nil
	}
	next := c.build()
	if len(except(c.old.Replicas, c.Replicas)) > 0 {
		next.LeaderEpoch = c.old.LeaderEpoch + 1
	}
	return next
}

// partitionRecords collects the records of partition changes, so that they are written in one step.
type partitionRecords []metadata.Record

func (all *partitionRecords) add(c *partitionChange) {
	if next := c.buildIfChanged(); next != nil {
		*all = append(*all, metadata.Record{Partition: next})
	}
}
