package machine

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// memberReport is the epoch and the units that a member says it has.
type memberReport[U assignment.Unit[U]] struct {
	epoch int32
	// owned is valid only if known is set, because a heartbeat may leave the list out.
	owned assignment.SetOf[U]
	known bool
}

type (
	partitionReport = memberReport[metadata.TopicIDPartition]
	taskReport      = memberReport[assignment.Task]
)

// mayOwnAny reports whether the member may still own one of the units.
func (r memberReport[U]) mayOwnAny(units assignment.SetOf[U]) bool {
	return len(units) > 0 && (!r.known || r.owned.Overlaps(units))
}

// isReconciled reports whether a member has reached the current target assignment.
func (g *modernGroup[U]) isReconciled(m *member) bool {
	current := &g.rules.progressOf(m).current
	return current.State == record.Stable && current.Epoch == g.targetEpoch
}

// reconcile moves a member towards its target assignment (KIP-848). The member first revokes the
// units that are not in its target, and keeps its old epoch meanwhile. It then moves to the target's
// epoch, and gets each new unit once no other member is in the way.
//
// A task that changes its role on a member is never taken away in between, so the member keeps the
// task's state. An active task becomes a standby at once, and a standby stays until it becomes active.
func (g *modernGroup[U]) reconcile(s *Step, m *member, r memberReport[U]) {
	g.updateTargets(s)
	p := g.rules.progressOf(m)
	if trimmed := g.trimTarget(s, m); !trimmed && g.isReconciled(m) || r.mayOwnAny(p.current.PendingRevocation) {
		return
	}
	next := record.CurrentAssignment[U]{Epoch: p.current.Epoch, PreviousEpoch: r.epoch}
	m.rebalanceDeadline = time.Time{}
	keep, revoke := p.current.Assigned.Split(p.target.Union(g.rules.standbysOf(p.target)).Has)
	// A member that has missed a task's change to active still has its standby.
	_, missed := g.rules.standbysOf(revoke).Intersection(r.owned).Split(p.target.Has)
	if revoke = revoke.Union(missed); r.mayOwnAny(revoke) {
		next.State, next.PendingRevocation = record.Unrevoked, revoke
		next.Assigned = keep.Union(g.rules.standbysOf(revoke).Intersection(p.target))
		m.rebalanceDeadline = s.deadline(m.RebalanceTimeout)
	} else {
		free, taken := p.target.Split(func(unit U) bool { return keep.Has(unit) || !g.rules.blocked(m, unit) })
		next.Epoch, next.Assigned = g.targetEpoch, free.Union(g.rules.standbysOf(taken).Intersection(keep))
		if len(taken) > 0 {
			next.State = record.Unreleased
		}
	}
	if next.State == record.Unreleased && p.current.State == record.Unreleased &&
		next.Epoch == p.current.Epoch && slices.Equal(next.Assigned, p.current.Assigned) {
		return
	}
	g.storeCurrent(s, m, next)
}

// storeCurrent sets and writes a member's current assignment. It fills in the epoch at which each
// unit was assigned.
func (g *modernGroup[U]) storeCurrent(s *Step, m *member, next record.CurrentAssignment[U]) {
	before := g.rules.progressOf(m).current.AssignmentEpochs
	next.AssignmentEpochs = make(map[U]int32, len(next.Assigned)+len(next.PendingRevocation))
	for _, unit := range slices.Concat(next.Assigned, next.PendingRevocation) {
		since, held := before[unit]
		if !held {
			since = next.Epoch
		}
		next.AssignmentEpochs[unit] = since
	}
	g.setCurrent(m, next)
	store(s, g.schema.Current, m.id, next)
}

// setCurrent sets a member's current assignment in memory.
func (g *modernGroup[U]) setCurrent(m *member, next record.CurrentAssignment[U]) {
	p := g.rules.progressOf(m)
	g.rules.setHeld(m, p.held(), false)
	p.current = next
	g.rules.setHeld(m, p.held(), true)
}

// held returns the units that a member has assigned or is revoking.
func (p *progress[U]) held() assignment.SetOf[U] {
	return p.current.Assigned.Union(p.current.PendingRevocation)
}
