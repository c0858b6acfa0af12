package decide

import (
	"reflect"
	"slices"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// reassigner works out the records of moves, for one decision.
type reassigner struct {
	*Draft
	dynamic *config.Settings
	// minISRSettings caches each topic's min.insync.replicas.
	minISRSettings map[metadata.TopicID]int32
}

func newReassigner(d *Draft) reassigner {
	return reassigner{d, d.Settings(), map[metadata.TopicID]int32{}}
}

// reassignOptions is how a move is carried out. See metadata.Move.
type reassignOptions struct {
	throttle       int64
	electPreferred bool
	drain          bool
}

func optionsOf(reassignment *metadata.Reassignment) reassignOptions {
	return reassignOptions{reassignment.Throttle, reassignment.ElectPreferred, reassignment.Drain}
}

// setTarget starts a move, or replaces the one in progress. To the original replicas, it cancels.
func (r reassigner) setTarget(c *partitionChange, target []int32, options reassignOptions) {
	original, removing := c.OriginalReplicas(), except(c.Replicas, target)
	c.Replicas = slices.Concat(target, removing)
	c.Reassignment = &metadata.Reassignment{
		Original: original, Adding: except(c.Replicas, original), Removing: removing,
		Throttle: options.throttle, ElectPreferred: options.electPreferred, Drain: options.drain,
	}
	r.advance(c)
}

// advance takes a move as far as its ISR, and its leader's handover, allow.
func (r reassigner) advance(c *partitionChange) {
	complete := func() bool { return len(c.Reassignment.Adding)+len(c.Reassignment.Removing) == 0 || r.canComplete(c) }
	r.changeLeaderSafely(c, func() {
		if r.dropAbandoned(c); complete() {
			r.complete(c)
		}
	})
}

// complete gives the partition the replicas of its target.
func (r reassigner) complete(c *partitionChange) {
	reassignment := c.Reassignment
	c.removeReplicas(reassignment.Removing)
	if len(c.Replicas) >= int(c.TargetReplicationFactor) || len(c.Replicas) < len(reassignment.Original) { // repaid, or lowered on purpose
		c.TargetReplicationFactor = 0
	}
	c.Reassignment = nil
	r.resetMinISR(c)
	if reassignment.ElectPreferred {
		c.electPreferred(r.isLive)
	}
	c.elect(r.isLive)
}

// dropAbandoned releases what was added for an earlier target, unless the partition relies on it.
func (r reassigner) dropAbandoned(c *partitionChange) {
	abandoned := except(c.Reassignment.Removing, c.Reassignment.Original)
	if rest := except(c.ISR, abandoned); len(rest) < int(c.MinISR) || !slices.ContainsFunc(rest, r.isLive) {
		// With no candidate at all, any replica may turn out to have the longest log.
		abandoned = filter(abandoned, func(id int32) bool { return !c.inISROrELR(id) && len(c.ISR)+len(c.ELR) > 0 })
	}
	c.removeReplicas(abandoned)
	c.elect(r.isLive)
}

func (r reassigner) canComplete(c *partitionChange) bool {
	target := c.TargetReplicas()
	inSync := except(c.ISR, c.Reassignment.Removing)
	needed := int(r.minISR(c.Key.Topic, len(target)))
	if len(target) < len(c.Reassignment.Original) { // a lower factor must not drop good copies and keep lagging ones
		needed = max(needed, min(len(c.ISR), len(target)))
	}
	return len(except(c.AddingReplicas(), inSync)) == 0 && len(inSync) >= needed && slices.ContainsFunc(inSync, r.isLive)
}

// removeReplicas takes the partition from brokers, which then delete their files.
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
	c.setISR(except(c.ISR, ids))
}

// electPreferred reports whether the preferred replica leads afterwards.
func (c *partitionChange) electPreferred(live func(int32) bool) bool {
	if preferred := c.Replicas[0]; slices.Contains(c.ISR, preferred) && live(preferred) {
		c.Leader = preferred
	}
	return c.Leader == c.Replicas[0]
}

// buildIfChanged is nil for a revision that changed nothing. Losing a replica starts a new leader epoch:
// the broker deletes its log, so a leader must not count on what it acknowledged if it is added again.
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

// partitionRecords gathers the records of revisions, to be written at once.
type partitionRecords []metadata.Record

func (all *partitionRecords) add(c *partitionChange) {
	if next := c.buildIfChanged(); next != nil {
		*all = append(*all, metadata.Record{Partition: next})
	}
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
		for partition := range image.Partitions() {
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

// AdvanceReassignments goes on with those of the partitions that are moving.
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
