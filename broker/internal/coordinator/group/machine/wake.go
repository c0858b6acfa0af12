package machine

import (
	"maps"
	"slices"
	"time"
)

const (
	// minWakeGap is the least time between two scans of a group whose deadlines are close together.
	minWakeGap = 20 * time.Millisecond
	// retryPause is the least time before a restored group retries a change that the log rejected.
	retryPause = time.Second
)

// Wake serves the first group in the wake queue, if its time has come. It removes expired members,
// advances the rebalance and cleans up offsets.
func (s *Step) Wake() {
	g, ok := s.machine.wakeQueue.Min()
	if !ok || s.Now.Before(g.wakeAt) {
		return
	}
	s.group = g
	maps.DeleteFunc(g.pendingMembers, func(_ string, deadline time.Time) bool { return s.reached(deadline) })
	g.removeMembers(s, slices.DeleteFunc(g.members().inJoinOrder(), func(m *member) bool { return !s.reached(m.deadline()) }))
	// The cleanup counts the step's records, so it needs a step that has written none.
	if s.reached(g.cleanupAt) && len(s.records) == 0 {
		g.cleanupAt = s.Now.Add(s.config.RetentionCheckInterval)
		s.cleanUpOffsets()
	}
	s.machine.scheduleNextWake(g, s.Now, minWakeGap)
}

// scheduleNextWake makes a group wake at its next deadline, but no sooner than pause from now.
func (m *Machine) scheduleNextWake(g *group, now time.Time, pause time.Duration) {
	m.setWake(g, now.Add(max(g.nextDeadline().Sub(now), pause)))
}

// reached reports whether a deadline has passed. The zero time means no deadline.
func (s *Step) reached(deadline time.Time) bool { return !deadline.IsZero() && !s.Now.Before(deadline) }

func (g *group) nextDeadline() time.Time {
	next := earliest(g.cleanupAt, g.rebalanceTimer())
	for _, deadline := range g.pendingMembers {
		next = earliest(next, deadline)
	}
	for _, m := range g.members().byID {
		next = earliest(next, m.deadline())
	}
	return next
}

// earliest returns the earlier of two deadlines. The zero time means no deadline.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
