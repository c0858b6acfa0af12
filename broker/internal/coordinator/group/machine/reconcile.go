package machine

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// report is what a member says that it has.
type report struct {
	epoch int32
	// owned is known only if the request lists it.
	owned assignment.Set
	known bool
}

func (r report) mayOwnAny(partitions assignment.Set) bool {
	return len(partitions) > 0 && (!r.known || r.owned.Overlaps(partitions))
}

func (c *consumerGroup) settled(m *member) bool {
	return m.current.Progress == record.Settled && m.current.Epoch == c.targetEpoch
}

// reconcile moves a member towards its target. It first gives up what is not in the target, at
// its old epoch. It then enters the target's epoch, and gets each partition once nobody holds it.
func (c *consumerGroup) reconcile(s *Step, m *member, r report) {
	c.updateTargets(s)
	if c.settled(m) || r.mayOwnAny(m.current.Revoking) {
		return
	}
	next := record.Current{Epoch: m.current.Epoch, PreviousEpoch: r.epoch}
	m.due = time.Time{}
	if keep, surrender := m.current.Assigned.Split(m.target.Has); r.mayOwnAny(surrender) {
		next.Progress, next.Assigned, next.Revoking = record.Revoking, keep, surrender
		m.due = s.deadline(m.RebalanceTimeout)
	} else {
		free, taken := m.target.Split(func(key metadata.TopicIDPartition) bool { return !c.heldByOther(m, key) })
		next.Epoch, next.Assigned = c.targetEpoch, free
		if len(taken) > 0 {
			next.Progress = record.Waiting
		}
	}
	if next.Progress == record.Waiting && m.current.Progress == record.Waiting &&
		next.Epoch == m.current.Epoch && slices.Equal(next.Assigned, m.current.Assigned) {
		return
	}
	c.assign(s, m, next)
}

func (c *consumerGroup) heldByOther(m *member, key metadata.TopicIDPartition) bool {
	holder := c.holders[key]
	return holder != nil && holder != m
}

// assign stores a member's next state, having noted since when it holds each partition.
func (c *consumerGroup) assign(s *Step, m *member, next record.Current) {
	next.Since = make(map[metadata.TopicIDPartition]int32, len(next.Assigned)+len(next.Revoking))
	for _, key := range slices.Concat(next.Assigned, next.Revoking) {
		since, held := m.current.Since[key]
		if !held {
			since = next.Epoch
		}
		next.Since[key] = since
	}
	c.hold(m, next)
	s.write(record.KindCurrent, m.id, next)
}

// hold keeps holders in step with a member's state.
func (c *consumerGroup) hold(m *member, next record.Current) {
	for _, key := range slices.Concat(m.current.Assigned, m.current.Revoking) {
		delete(c.holders, key)
	}
	m.current = next
	for _, key := range slices.Concat(next.Assigned, next.Revoking) {
		c.holders[key] = m
	}
}
