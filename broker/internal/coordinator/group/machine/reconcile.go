package machine

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// memberReport is the epoch and the partitions that a member says it has.
type memberReport struct {
	epoch int32
	// owned is valid only if known is set, because a heartbeat may leave the list out.
	owned assignment.Set
	known bool
}

// mayOwnAny reports whether the member may still own one of the partitions.
func (r memberReport) mayOwnAny(partitions assignment.Set) bool {
	return len(partitions) > 0 && (!r.known || r.owned.Overlaps(partitions))
}

// isReconciled reports whether a member has reached the current target assignment.
func (c *consumerGroup) isReconciled(m *member) bool {
	return m.current.State == record.Stable && m.current.Epoch == c.targetEpoch
}

// reconcile moves a member towards its target assignment (KIP-848). The member first revokes the
// partitions that are not in its target, and keeps its old epoch meanwhile. It then moves to the
// target's epoch, and gets each new partition once no other member owns it.
func (c *consumerGroup) reconcile(s *Step, m *member, r memberReport) {
	c.updateTargets(s)
	if c.isReconciled(m) || r.mayOwnAny(m.current.PendingRevocation) {
		return
	}
	next := record.CurrentAssignment{Epoch: m.current.Epoch, PreviousEpoch: r.epoch}
	m.rebalanceDeadline = time.Time{}
	if keep, revoke := m.current.Assigned.Split(m.target.Has); r.mayOwnAny(revoke) {
		next.State, next.Assigned, next.PendingRevocation = record.UnrevokedPartitions, keep, revoke
		m.rebalanceDeadline = s.deadline(m.RebalanceTimeout)
	} else {
		free, taken := m.target.Split(func(key metadata.TopicIDPartition) bool { return !c.ownedByOther(m, key) })
		next.Epoch, next.Assigned = c.targetEpoch, free
		if len(taken) > 0 {
			next.State = record.UnreleasedPartitions
		}
	}
	if next.State == record.UnreleasedPartitions && m.current.State == record.UnreleasedPartitions &&
		next.Epoch == m.current.Epoch && slices.Equal(next.Assigned, m.current.Assigned) {
		return
	}
	c.storeCurrent(s, m, next)
}

func (c *consumerGroup) ownedByOther(m *member, key metadata.TopicIDPartition) bool {
	owner := c.owners[key]
	return owner != nil && owner != m
}

// storeCurrent sets and writes a member's current assignment. It fills in the epoch at which each
// partition was assigned.
func (c *consumerGroup) storeCurrent(s *Step, m *member, next record.CurrentAssignment) {
	next.AssignmentEpochs = make(map[metadata.TopicIDPartition]int32, len(next.Assigned)+len(next.PendingRevocation))
	for _, key := range slices.Concat(next.Assigned, next.PendingRevocation) {
		since, held := m.current.AssignmentEpochs[key]
		if !held {
			since = next.Epoch
		}
		next.AssignmentEpochs[key] = since
	}
	c.setCurrent(m, next)
	s.write(record.KindCurrentAssignment, m.id, next)
}

// setCurrent sets a member's current assignment in memory, and updates owners to match.
func (c *consumerGroup) setCurrent(m *member, next record.CurrentAssignment) {
	for _, key := range slices.Concat(m.current.Assigned, m.current.PendingRevocation) {
		delete(c.owners, key)
	}
	m.current = next
	for _, key := range slices.Concat(next.Assigned, next.PendingRevocation) {
		c.owners[key] = m
	}
}
