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
func (m reassigner) setTarget(r *partitionChange, target []int32, options reassignOptions) {
	original, removing := r.OriginalReplicas(), except(r.Replicas, target)
	r.Replicas = slices.Concat(target, removing)
	r.Reassignment = &metadata.Reassignment{
		Original: original, Adding: except(r.Replicas, original), Removing: removing,
		Throttle: options.throttle, ElectPreferred: options.electPreferred, Drain: options.drain,
	}
	m.advance(r)
}

// advance takes a move as far as its ISR, and its leader's handover, allow.
func (m reassigner) advance(r *partitionChange) {
	complete := func() bool { return len(r.Reassignment.Adding)+len(r.Reassignment.Removing) == 0 || m.canComplete(r) }
	m.changeLeaderSafely(r, func() {
		if m.dropAbandoned(r); complete() {
			m.complete(r)
		}
	})
}

// complete gives the partition the replicas of its target.
func (m reassigner) complete(r *partitionChange) {
	reassignment := r.Reassignment
	r.removeReplicas(reassignment.Removing)
	if len(r.Replicas) >= int(r.TargetReplicationFactor) || len(r.Replicas) < len(reassignment.Original) { // repaid, or lowered on purpose
		r.TargetReplicationFactor = 0
	}
	r.Reassignment = nil
	m.resetMinISR(r)
	if reassignment.ElectPreferred {
		r.electPreferred(m.isLive)
	}
	r.elect(m.isLive)
}

// dropAbandoned releases what was added for an earlier target, unless the partition relies on it.
func (m reassigner) dropAbandoned(r *partitionChange) {
	abandoned := except(r.Reassignment.Removing, r.Reassignment.Original)
	if rest := except(r.ISR, abandoned); len(rest) < int(r.MinISR) || !slices.ContainsFunc(rest, m.isLive) {
		// With no candidate at all, any replica may turn out to have the longest log.
		abandoned = filter(abandoned, func(id int32) bool { return !r.inISROrELR(id) && len(r.ISR)+len(r.ELR) > 0 })
	}
	r.removeReplicas(abandoned)
	r.elect(m.isLive)
}

func (m reassigner) canComplete(r *partitionChange) bool {
	target := r.TargetReplicas()
	inSync := except(r.ISR, r.Reassignment.Removing)
	needed := int(m.minISR(r.Key.Topic, len(target)))
	if len(target) < len(r.Reassignment.Original) { // a lower factor must not drop good copies and keep lagging ones
		needed = max(needed, min(len(r.ISR), len(target)))
	}
	return len(except(r.AddingReplicas(), inSync)) == 0 && len(inSync) >= needed && slices.ContainsFunc(inSync, m.isLive)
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

func (all *partitionRecords) add(r *partitionChange) {
	if next := r.buildIfChanged(); next != nil {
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
	m := newReassigner(d)
	var changed partitionRecords
	for _, key := range keys {
		if partition := d.image.Partition(key); partition != nil && partition.Reassignment != nil {
			r := changePartition(partition)
			m.advance(r)
			changed.add(r)
		}
	}
	d.write(changed...)
}
