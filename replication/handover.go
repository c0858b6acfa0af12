package replication

import (
	"context"
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

const (
	// handoverPatience is how long a handover waits for the whole ISR. After that, one successor
	// that has caught up is enough.
	handoverPatience = 500 * time.Millisecond
	// handoverLease is how long a handover lasts if no change of leader follows. The controller
	// relies on an answer for a much shorter time.
	handoverLease = 10 * time.Second
)

// handover is a leader's state while it prepares for a planned change of leader.
type handover struct{ began, ends time.Time }

// PrepareHandovers makes the leaders acknowledge acks=1 only for records that their possible
// successors have, and waits until those have the earlier ones or ctx ends. The requests rest on
// the given version of the metadata. Epochs that this broker does not lead get no answer.
func (m *Manager) PrepareHandovers(ctx context.Context, version uint64, requests []metadata.Handover) (answers []metadata.PreparedHandover) {
	_ = m.awaitApplied(ctx, version) // the epochs are compared in any case
	leaders := make([]*Leader, len(requests))
	for i, request := range requests {
		if l := m.currentLeader(request.Key); l != nil && l.epoch == request.LeaderEpoch {
			l.replica.mu.Lock()
			l.beginHandover()
			l.replica.mu.Unlock()
			leaders[i] = l
		}
	}
	for i, l := range leaders {
		if l != nil {
			l.awaitSuccessor(ctx, requests[i].Successors)
		}
	}
	for _, l := range leaders {
		if l == nil {
			continue
		}
		l.replica.mu.Lock()
		if l.Current() && l.handover != nil {
			lacking := slices.DeleteFunc(slices.Clone(l.tracker.Partition().Replicas), l.hasAllAcknowledged)
			answers = append(answers, metadata.PreparedHandover{Key: l.replica.key, LeaderEpoch: l.epoch, Lacking: lacking})
		}
		l.replica.mu.Unlock()
	}
	return answers
}

// PrepareToStop begins a handover that never ends, of every partition that this broker leads now
// or later, and waits like PrepareHandovers. It needs no controller.
func (m *Manager) PrepareToStop(ctx context.Context) {
	m.stopping.Store(true)
	var requests []metadata.Handover
	for r := range m.allReplicas {
		r.mu.Lock()
		if l := r.leader.Load(); l != nil {
			others := slices.DeleteFunc(slices.Clone(r.partition.ISR), func(id int32) bool { return id == m.self.Broker })
			requests = append(requests, metadata.Handover{Key: r.key, LeaderEpoch: l.epoch, Successors: others})
		}
		r.mu.Unlock()
	}
	m.PrepareHandovers(ctx, 0, requests)
}

// beginHandover begins the handover or prolongs it. The caller holds replica.mu.
func (l *Leader) beginHandover() {
	now := time.Now()
	if l.handover == nil {
		l.handover = &handover{began: now}
		l.tracker.BeginHandover()
		l.replica.manager.handovers.Store(l, nil)
	}
	l.handover.ends = now.Add(handoverLease)
}

// hasAllAcknowledged needs replica.mu.
func (l *Leader) hasAllAcknowledged(broker int32) bool { return !l.tracker.Lacks(broker) }

// awaitSuccessor may give up early or fail. Its caller looks afterwards at who has caught up.
func (l *Leader) awaitSuccessor(ctx context.Context, successors []int32) {
	var began time.Time
	allCaughtUp := func() (bool, error) {
		if l.handover == nil {
			return true, nil
		}
		began = l.handover.began
		return !slices.ContainsFunc(l.tracker.Partition().ISR, l.tracker.Lacks), nil
	}
	l.replica.mu.Lock()
	done, _ := allCaughtUp()
	l.replica.mu.Unlock()
	if done {
		return
	}
	patient, cancel := context.WithDeadline(ctx, began.Add(handoverPatience))
	defer cancel()
	if l.await(patient, allCaughtUp) != nil && len(successors) > 0 {
		_ = l.await(ctx, func() (bool, error) { return slices.ContainsFunc(successors, l.hasAllAcknowledged), nil })
	}
}

// expireHandovers ends the handovers that no change of leader has followed. It goes by the last
// contact with the controller, because a leader that has none may have been replaced unawares.
func (m *Manager) expireHandovers() {
	contact := m.options.Cluster.ControllerContact()
	for key := range m.handovers.Range {
		l := key.(*Leader)
		l.replica.mu.Lock()
		if !l.Current() {
			m.handovers.Delete(l)
		} else if !m.stopping.Load() && contact.After(l.handover.ends) {
			m.handovers.Delete(l)
			l.handover = nil
			l.tracker.EndHandover()
			l.publish()
			l.wakeWaiters()
		}
		l.replica.mu.Unlock()
	}
}
