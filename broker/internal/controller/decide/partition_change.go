package decide

import (
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// partitionChange is the next version of a partition, while it is worked out. Its methods replace
// slices and never change them, since they are shared with the Image.
type partitionChange struct {
	metadata.Partition
	old *metadata.Partition
}

func changePartition(p *metadata.Partition) *partitionChange { return &partitionChange{*p, p} }

// setISR keeps the eligible set true. Below the minimum the high watermark stands still, so
// whoever leaves from then on holds every committed record. At the minimum it moves again.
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

// leaveISR removes a replica that keeps its data.
func (c *partitionChange) leaveISR(id int32) { c.setISR(without(c.ISR, id)) }

// removeFromISRAndELR removes a replica that may have lost records it acknowledged. See rememberEligible for leaderEpoch.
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

// elect fills a vacancy with the most preferred live replica of the ISR, or else of the eligible.
func (c *partitionChange) elect(live func(int32) bool) {
	if c.Leader != metadata.NoBroker {
		return
	}
	if c.Leader = c.firstLive(c.ISR, live); c.Leader != metadata.NoBroker {
		return
	}
	if c.Leader = c.firstLive(c.ELR, live); c.Leader != metadata.NoBroker {
		c.setISR([]int32{c.Leader})
	}
}

func (c *partitionChange) firstLive(among []int32, live func(int32) bool) int32 {
	for _, id := range c.Replicas {
		if slices.Contains(among, id) && live(id) {
			return id
		}
	}
	return metadata.NoBroker
}

// build raises the epochs.
func (c *partitionChange) build() *metadata.Partition {
	next := c.Partition
	next.PartitionEpoch++
	next.Recovering = next.Recovering && next.Leader == metadata.NoBroker
	if next.Leader != c.old.Leader {
		next.LeaderEpoch++
	}
	return &next
}

// buildIfLeadershipChanged is nil for a revision that changed nothing.
func (c *partitionChange) buildIfLeadershipChanged() *metadata.Partition {
	if c.Leader == c.old.Leader && slices.Equal(c.ISR, c.old.ISR) && slices.Equal(c.ELR, c.old.ELR) &&
		slices.Equal(c.LastKnownELR, c.old.LastKnownELR) {
		return nil
	}
	return c.build()
}
