package replication

import (
	"context"
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

const (
	// transferFullISRWait is how long a handover waits for the whole ISR. After that, one successor
	// that has caught up is enough.
	transferFullISRWait = 500 * time.Millisecond
	// transferLease is how long a handover lasts if no change of leader follows. The controller
	// relies on an answer for a much shorter time.
	transferLease = 10 * time.Second
)

// leadershipTransfer is a leader's state while it prepares for a planned change of leader.
type leadershipTransfer struct{ began, ends time.Time }

// PrepareLeadershipTransfers makes the leaders acknowledge acks=1 only for records that their possible
// successors have, and waits until those have the earlier ones or ctx ends. The requests rest on
// the given version of the metadata. Epochs that this broker does not lead get no answer.
func (m *ReplicaManager) PrepareLeadershipTransfers(ctx context.Context, version uint64, requests []metadata.LeadershipTransfer) (answers []metadata.PreparedTransfer) {
	_ = m.awaitApplied(ctx, version) // the epochs are compared in any case
	leaders := make([]*Leader, len(requests))
	for i, request := range requests {
		if l := m.currentLeader(request.Key); l != nil && l.epoch == request.LeaderEpoch {
			l.partition.mu.Lock()
			l.beginTransfer()
			l.partition.mu.Unlock()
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
		l.partition.mu.Lock()
		if l.IsCurrent() && l.transfer != nil {
			lacking := slices.DeleteFunc(slices.Clone(l.tracker.Partition().Replicas), l.hasAllAcknowledged)
			answers = append(answers, metadata.PreparedTransfer{Key: l.partition.key, LeaderEpoch: l.epoch, Behind: lacking})
		}
		l.partition.mu.Unlock()
	}
	return answers
}

// PrepareControlledShutdown begins a handover that never ends, of every partition that this broker leads now
// or later, and waits like PrepareHandovers. It needs no controller.
func (m *ReplicaManager) PrepareControlledShutdown(ctx context.Context) {
	m.shuttingDown.Store(true)
	var requests []metadata.LeadershipTransfer
	for r := range m.allPartitions {
		r.mu.Lock()
		if l := r.leader.Load(); l != nil {
			others := slices.DeleteFunc(slices.Clone(r.state.ISR), func(id int32) bool { return id == m.self.Broker })
			requests = append(requests, metadata.LeadershipTransfer{Key: r.key, LeaderEpoch: l.epoch, Successors: others})
		}
		r.mu.Unlock()
	}
	m.PrepareLeadershipTransfers(ctx, 0, requests)
}

// beginTransfer begins the handover or prolongs it. The caller holds replica.mu.
func (l *Leader) beginTransfer() {
	now := time.Now()
	if l.transfer == nil {
		l.transfer = &leadershipTransfer{began: now}
		l.tracker.BeginTransfer()
		l.partition.manager.transfers.Store(l, nil)
	}
	l.transfer.ends = now.Add(transferLease)
}

// hasAllAcknowledged needs replica.mu.
func (l *Leader) hasAllAcknowledged(broker int32) bool { return !l.tracker.MayLackAcknowledged(broker) }

// awaitSuccessor may give up early or fail. Its caller looks afterwards at who has caught up.
func (l *Leader) awaitSuccessor(ctx context.Context, successors []int32) {
	var began time.Time
	allCaughtUp := func() (bool, error) {
		if l.transfer == nil {
			return true, nil
		}
		began = l.transfer.began
		return !slices.ContainsFunc(l.tracker.Partition().ISR, l.tracker.MayLackAcknowledged), nil
	}
	l.partition.mu.Lock()
	done, _ := allCaughtUp()
	l.partition.mu.Unlock()
	if done {
		return
	}
	patient, cancel := context.WithDeadline(ctx, began.Add(transferFullISRWait))
	defer cancel()
	if l.await(patient, allCaughtUp) != nil && len(successors) > 0 {
		_ = l.await(ctx, func() (bool, error) { return slices.ContainsFunc(successors, l.hasAllAcknowledged), nil })
	}
}

// expireTransfers ends the handovers that no change of leader has followed. It goes by the last
// contact with the controller, because a leader that has none may have been replaced unawares.
func (m *ReplicaManager) expireTransfers() {
	contact := m.options.Cluster.ControllerContact()
	for key := range m.transfers.Range {
		l := key.(*Leader)
		l.partition.mu.Lock()
		if !l.IsCurrent() {
			m.transfers.Delete(l)
		} else if !m.shuttingDown.Load() && contact.After(l.transfer.ends) {
			m.transfers.Delete(l)
			l.transfer = nil
			l.tracker.EndTransfer()
			l.publish()
			l.wakeWaiters()
		}
		l.partition.mu.Unlock()
	}
}
