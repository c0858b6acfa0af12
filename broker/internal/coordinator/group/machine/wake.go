package machine

import (
	"maps"
	"slices"
	"time"
)

const (
	// minWakeGap bounds how often a group's members are scanned when their deadlines lie close together.
	minWakeGap = 20 * time.Millisecond
	// retryPause bounds how often a group tries again what the log has refused.
	retryPause = time.Second
)

// Wake does what is due in the group whose alarm is the earliest, if that has come.
func (s *Step) Wake() {
	g, ok := s.machine.wakeQueue.Min()
	if !ok || s.Now.Before(g.wakeAt) {
		return
	}
	s.group = g
	maps.DeleteFunc(g.pendingMembers, func(_ string, deadline time.Time) bool { return s.reached(deadline) })
	g.removeMembers(s, slices.DeleteFunc(g.members().inJoinOrder(), func(m *member) bool { return !s.reached(m.deadline()) }))
	// A sweep needs a step's records to itself.
	if s.reached(g.cleanupAt) && len(s.records) == 0 {
		g.cleanupAt = s.Now.Add(s.config.RetentionCheckInterval)
		s.cleanUpOffsets()
	}
	s.machine.scheduleNextWake(g, s.Now, minWakeGap)
}

// scheduleNextWake sets a group's alarm to its next deadline, but at least pause ahead.
func (m *Machine) scheduleNextWake(g *group, now time.Time, pause time.Duration) {
	m.setWake(g, now.Add(max(g.nextDeadline().Sub(now), pause)))
}

// reached takes the zero time to mean never.
func (s *Step) reached(deadline time.Time) bool { return !deadline.IsZero() && !s.Now.Before(deadline) }

func (g *group) nextDeadline() time.Time {
	next := earliest(g.cleanupAt, g.protocol.rebalanceTimer())
	for _, deadline := range g.pendingMembers {
		next = earliest(next, deadline)
	}
	for _, m := range g.members().byID {
		next = earliest(next, m.deadline())
	}
	return next
}
