package decide

import (
	"slices"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// reassigner starts, advances and completes reassignments within one decision. It caches the settings
// that this needs, so it must not outlive the decision.
type reassigner struct {
	*Draft
	dynamic *config.Settings
	// minISRSettings caches each topic's min.insync.replicas.
	minISRSettings map[metadata.TopicID]int32
}

func newReassigner(d *Draft) reassigner {
	return reassigner{d, d.Settings(), map[metadata.TopicID]int32{}}
}

// reassignOptions says how a reassignment is carried out. The fields are those of metadata.Reassignment.
type reassignOptions struct {
	throttle       int64
	electPreferred bool
	drain          bool
}

func optionsOf(reassignment *metadata.Reassignment) reassignOptions {
	return reassignOptions{reassignment.Throttle, reassignment.ElectPreferred, reassignment.Drain}
}

// setTarget starts a reassignment, or replaces the one in progress. Setting the original replicas as
// the target cancels it.
func (r reassigner) setTarget(c *partitionChange, target []int32, options reassignOptions) {
	original, removing := c.OriginalReplicas(), except(c.Replicas, target)
	c.Replicas = slices.Concat(target, removing)
	c.Reassignment = &metadata.Reassignment{
		Original: original, Adding: except(c.Replicas, original), Removing: removing,
		Throttle: options.throttle, ElectPreferred: options.electPreferred, Drain: options.drain,
	}
	r.advance(c)
}

// advance completes a reassignment if its ISR allows. If that would change the leader, it waits for
// the leadership transfer to be prepared.
func (r reassigner) advance(c *partitionChange) {
	complete := func() bool { return len(c.Reassignment.Adding)+len(c.Reassignment.Removing) == 0 || r.canComplete(c) }
	r.changeLeaderSafely(c, func() {
		if r.dropAbandoned(c); complete() {
			r.complete(c)
		}
	})
}

// complete ends a reassignment, leaving the partition with its target replicas.
func (r reassigner) complete(c *partitionChange) {
	reassignment := c.Reassignment
	c.removeReplicas(reassignment.Removing)
	// The target replication factor is forgotten once it is reached, or if the operator lowers the factor.
	if len(c.Replicas) >= int(c.TargetReplicationFactor) || len(c.Replicas) < len(reassignment.Original) {
		c.TargetReplicationFactor = 0
	}
	c.Reassignment = nil
	r.resetMinISR(c)
	if reassignment.ElectPreferred {
		c.electPreferred(r.isLive)
	}
	c.elect(r.isLive)
}

// dropAbandoned removes the replicas that were added for an earlier target. It keeps those that have
// committed records if the ISR would otherwise be too small or have no live member.
func (r reassigner) dropAbandoned(c *partitionChange) {
	abandoned := except(c.Reassignment.Removing, c.Reassignment.Original)
	if rest := except(c.ISR, abandoned); len(rest) < int(c.MinISR) || !slices.ContainsFunc(rest, r.isLive) {
		// If both the ISR and the ELR are empty, any replica may turn out to have the longest log.
		abandoned = filter(abandoned, func(id int32) bool { return !c.inISROrELR(id) && len(c.ISR)+len(c.ELR) > 0 })
	}
	c.removeReplicas(abandoned)
	c.elect(r.isLive)
}

// canComplete reports whether every added replica is in sync, and the target replicas that are in sync
// meet the minimum ISR size and include a live one.
func (r reassigner) canComplete(c *partitionChange) bool {
	target := c.TargetReplicas()
	inSync := except(c.ISR, c.Reassignment.Removing)
	needed := int(r.minISR(c.Key.Topic, len(target)))
	if len(target) < len(c.Reassignment.Original) { // A lower factor must not drop in-sync replicas and keep lagging ones.
		needed = max(needed, min(len(c.ISR), len(target)))
	}
	return len(except(c.AddingReplicas(), inSync)) == 0 && len(inSync) >= needed && slices.ContainsFunc(inSync, r.isLive)
}

// removeReplicas removes brokers from the partition. They then delete their logs of it.
func (c *partitionChange) removeReplicas(ids []int32) {
	if len(ids) == 0 {
		return
	}
	c.Replicas, c.RemovedReplicas = except(c.Replicas, ids), slices.Concat(except(c.RemovedReplicas, ids), ids)
	if c.Reassignment != nil {
		reassignment := *c.Reassignment
		reassignment.Original, reassignment.Adding, reassignment.Removing = except(reassignment.Original, ids), except(reassignment.Adding, ids), except(reassignment.Removing, ids)
		c.Reassignment = &reassignment
	}
	c.LastKnownELR = c.lastKnownExcept(ids)
	c.setOnline(ids...)
	c.setImpairment(metadata.Unimpaired, ids...)
	c.setISR(except(c.ISR, ids))
}

// AffectedReassignments lists the partitions whose reassignment in progress may be able to advance
// after a change of the metadata. A change of a broker or a setting may affect any of them.
func AffectedReassignments(image *metadata.Image, delta metadata.Delta) (keys []metadata.TopicIDPartition) {
	add := func(partition *metadata.Partition) {
		if partition != nil && partition.Reassignment != nil {
			keys = append(keys, partition.Key)
		}
	}
	if delta.All || len(delta.Brokers)+len(delta.Configs) > 0 {
		for partition := range image.ReassigningPartitions() {
			add(partition)
		}
		return keys
	}
	for key := range delta.Partitions {
		add(image.Partition(key))
	}
	slices.SortFunc(keys, metadata.TopicIDPartition.Compare)
	return keys
}

// AdvanceReassignments completes the reassignments of those of the partitions that are ready for it.
func AdvanceReassignments(d *Draft, keys []metadata.TopicIDPartition) {
	r := newReassigner(d)
	var changed partitionRecords
	for _, key := range keys {
		if partition := d.image.Partition(key); partition != nil && partition.Reassignment != nil {
			c := changePartition(partition)
			r.advance(c)
			changed.add(c)
		}
	}
	d.write(changed...)
}
