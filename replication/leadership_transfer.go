package replication

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// A write with acks=1 is acknowledged once the leader has it, so a change of leader can lose it. A
// planned change need not. Before one, the controller asks the leader to prepare a leadership
// transfer: from then on it acknowledges such writes only when the replicas that could succeed it
// have them, and it answers when they have the earlier ones too.

const (
	// transferFullISRWait is how long a transfer waits for the whole ISR to catch up. After that, one
	// successor is enough.
	transferFullISRWait = 500 * time.Millisecond
	// transferHungWait is the time that one request gives followers to catch up with a leader whose disk is hung.
	transferHungWait = 50 * time.Millisecond
	// transferHungLimit is how long a disk must have been hung before a transfer may lose writes with acks=1.
	// One that is only overloaded usually answers by then.
	transferHungLimit = 1500 * time.Millisecond
	// transferToELRHungLimit is the same for a successor outside the ISR, which may lack a great many of them.
	transferToELRHungLimit = 30 * time.Second
	// transferLease is how long a transfer lasts if no change of leader follows. The controller relies
	// on the leader's answer for a much shorter time.
	transferLease = 10 * time.Second
)

// leadershipTransfer is a Leader's state while it prepares to be replaced.
type leadershipTransfer struct{ began, expires time.Time }

// PrepareLeadershipTransfers begins the requested transfers, and waits until successors have caught
// up or ctx ends. Each answer lists the replicas that may still lack an acknowledged record. Epochs
// that this broker does not lead get no answer. The controller made the requests from the given
// version of the metadata.
func (m *ReplicaManager) PrepareLeadershipTransfers(ctx context.Context, version uint64, requests []metadata.LeadershipTransfer) (answers []metadata.PreparedTransfer) {
	leaders := make([]*Leader, len(requests))
	begin := func(i int) {
		if l := m.CurrentLeader(requests[i].Key); l != nil && l.epoch == requests[i].LeaderEpoch && l.partition.lockUnlessHung() {
			defer l.partition.mu.Unlock()
			l.beginTransfer()
			leaders[i] = l
		}
	}
	// All that can begin do so at once, so that a partition on a slow disk delays no other's start.
	for i := range requests {
		begin(i)
	}
	for i, request := range requests {
		_ = m.awaitPartition(ctx, version, request.Key) // The epochs are compared in any case.
		if leaders[i] == nil {
			begin(i)
		}
	}
	waitForHung := sync.OnceFunc(func() { notify.Sleep(ctx, transferHungWait, nil) })
	for i, l := range leaders {
		switch {
		case l == nil:
		case l.partition.disk().Hung():
			waitForHung()
		default:
			l.awaitSuccessor(ctx, requests[i].Successors)
		}
	}
	for i, request := range requests {
		behind, prepared := leaders[i].replicasBehind()
		isReady := func(broker int32) bool { return !slices.Contains(behind, broker) }
		if (!prepared || !slices.ContainsFunc(request.Successors, isReady)) && m.acceptsAnySuccessor(request) {
			behind, prepared = nil, true
		}
		if prepared {
			answers = append(answers, metadata.PreparedTransfer{Key: request.Key, LeaderEpoch: request.LeaderEpoch, Behind: behind})
		}
	}
	return answers
}

// acceptsAnySuccessor reports whether a partition's disk is hung, so that no successor may ever catch up, and
// any is better than none.
func (m *ReplicaManager) acceptsAnySuccessor(request metadata.LeadershipTransfer) bool {
	disk, l := m.hungDiskOf(request.Key), m.CurrentLeader(request.Key)
	if disk == nil {
		return false
	}
	state := m.options.Cluster.Image().Partition(request.Key)
	if state != nil && slices.ContainsFunc(request.Successors, func(id int32) bool { return slices.Contains(state.ELR, id) }) {
		return disk.HungFor() >= transferToELRHungLimit
	}
	return l == nil || !l.tookLeaderAck.Load() || disk.HungFor() >= transferHungLimit
}

// replicasBehind lists the replicas that may lack an acknowledged record. It fails unless a transfer is under
// way, and so for a nil Leader.
func (l *Leader) replicasBehind() (behind []int32, ok bool) {
	if l == nil || !l.partition.lockUnlessHung() {
		return nil, false
	}
	defer l.partition.mu.Unlock()
	if !l.IsCurrent() || l.transfer == nil {
		return nil, false
	}
	return slices.DeleteFunc(slices.Clone(l.tracker.Partition().Replicas), l.hasAllAcknowledged), true
}

// PrepareControlledShutdown begins a transfer that never expires for every partition that this
// broker leads now or later, and waits like PrepareLeadershipTransfers. It needs no controller.
func (m *ReplicaManager) PrepareControlledShutdown(ctx context.Context) {
	m.shuttingDown.Store(true)
	var requests []metadata.LeadershipTransfer
	for p := range m.allPartitions {
		if !p.lockUnlessHung() {
			continue
		}
		if l := p.leader.Load(); l != nil {
			others := slices.DeleteFunc(slices.Clone(p.state.ISR), func(id int32) bool { return id == m.self.Broker })
			requests = append(requests, metadata.LeadershipTransfer{Key: p.key, LeaderEpoch: l.epoch, Successors: others})
		}
		p.mu.Unlock()
	}
	m.PrepareLeadershipTransfers(ctx, 0, requests)
}

// beginTransfer begins the transfer, or renews its lease. The caller holds partition.mu.
func (l *Leader) beginTransfer() {
	now := time.Now()
	if l.transfer == nil {
		l.transfer = &leadershipTransfer{began: now}
		l.tracker.BeginTransfer()
		l.partition.manager.transfers.Store(l, nil)
	}
	l.transfer.expires = now.Add(transferLease)
}

// hasAllAcknowledged reports whether a replica has every record that has been acknowledged. The
// caller holds partition.mu.
func (l *Leader) hasAllAcknowledged(broker int32) bool { return !l.tracker.MayLackAcknowledged(broker) }

// awaitSuccessor waits for the whole ISR at first, and then for any one of successors. It may give up
// early, so its caller looks afterwards at who has caught up.
func (l *Leader) awaitSuccessor(ctx context.Context, successors []int32) {
	var began time.Time
	allCaughtUp := func() (bool, error) {
		if l.transfer == nil {
			return true, nil
		}
		began = l.transfer.began
		return !slices.ContainsFunc(l.tracker.Partition().ISR, l.tracker.MayLackAcknowledged), nil
	}
	if !l.partition.lockUnlessHung() {
		return
	}
	done, _ := allCaughtUp()
	l.partition.mu.Unlock()
	if done {
		return
	}
	fullISRWait, cancel := context.WithDeadline(ctx, began.Add(transferFullISRWait))
	defer cancel()
	if l.await(fullISRWait, allCaughtUp) != nil && len(successors) > 0 {
		_ = l.await(ctx, func() (bool, error) { return slices.ContainsFunc(successors, l.hasAllAcknowledged), nil })
	}
}

// expireTransfers ends the transfers that no change of leader has followed. A lease runs out only if
// the controller has answered since, because a leader that is out of touch with the controller may
// have been replaced without knowing.
func (m *ReplicaManager) expireTransfers() {
	contact := m.options.Cluster.ControllerContact()
	for key := range m.transfers.Range {
		l := key.(*Leader)
		if !l.partition.lockUnlessHung() {
			continue
		}
		if !l.IsCurrent() {
			m.transfers.Delete(l)
		} else if !m.shuttingDown.Load() && contact.After(l.transfer.expires) {
			m.transfers.Delete(l)
			l.transfer = nil
			l.tracker.EndTransfer()
			l.publishOffsets()
			l.wakeWaiters()
		}
		l.partition.mu.Unlock()
	}
}
