package replication

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/isr"
)

// Leader is one leader epoch of one partition on this broker. When the epoch is over, every
// call and every wait fails with NOT_LEADER_OR_FOLLOWER.
type Leader struct {
	partition        *Partition
	epoch            int32
	epochStartOffset int64

	// Written under replica.mu.
	highWatermark  atomic.Int64
	leaderAckLimit atomic.Int64 // how far writes with AckLeader may be acknowledged

	// Guarded by replica.mu.
	tracker   *isr.Tracker
	followers []*followerState
	transfer  *leadershipTransfer // nil unless a planned change of leader is being prepared
	moved     chan struct{}       // made by a waiter, closed by whatever may end a wait
	// flushing says that a goroutine is flushing, and flushWanted that it must go round again.
	flushing, flushWanted bool
}

// makeLeader begins the epoch of r.partition. The caller holds r.mu.
func (r *Partition) makeLeader() error {
	end := r.log.LogEndOffset()
	if err := r.log.AssignEpochStartOffset(r.state.LeaderEpoch, end); err != nil {
		return err
	}
	committed := r.log.HighWatermark()
	l := &Leader{partition: r, epoch: r.state.LeaderEpoch, epochStartOffset: end}
	l.tracker = isr.New(r.manager.self, r.state, committed, end, time.Now())
	l.highWatermark.Store(committed)
	r.leader.Store(l)
	if r.manager.shuttingDown.Load() {
		l.beginTransfer()
	}
	l.storeOwnCopy(end)
	if len(r.state.Replicas) == 1 && r.isCorrupt() {
		r.manager.routines.Go(l.clearCorruptionIfIntact)
	}
	return nil
}

// Epoch is the leader epoch.
func (l *Leader) Epoch() int32 { return l.epoch }

// IsCurrent reports whether the epoch still lasts.
func (l *Leader) IsCurrent() bool { return l.partition.leader.Load() == l }

func (l *Leader) update(partition *metadata.Partition) {
	l.tracker.Update(partition, time.Now())
	l.publish()
	l.wakeWaiters() // the ISR may have fallen below the minimum
	l.maybeAlterISR(time.Now())
	l.keepTombstonesForLaggards()
}

func (l *Leader) resign() {
	l.partition.leader.Store(nil)
	l.partition.log.KeepTombstones(false)
	l.wakeWaiters()
	l.notifyConsumers()
}

// publish makes known how far writes may be acknowledged and read. The caller holds replica.mu.
func (l *Leader) publish() {
	if limit := l.tracker.LeaderAckLimit(); limit > l.leaderAckLimit.Load() {
		l.leaderAckLimit.Store(limit)
	}
	if l.transfer != nil {
		l.wakeWaiters()
	}
	if committed := l.tracker.HighWatermark(); committed > l.highWatermark.Load() {
		l.partition.log.AdvanceHighWatermark(committed)
		l.highWatermark.Store(committed)
		l.wakeWaiters()
		l.notifyConsumers()
	}
}

func (l *Leader) wakeWaiters() {
	if l.moved != nil {
		close(l.moved)
		l.moved = nil
	}
}

func (l *Leader) notifyConsumers() {
	for cursor := range l.partition.watchers {
		cursor.notify()
	}
}

// await blocks until settled, which runs under replica.mu, reports that the wait is over.
func (l *Leader) await(ctx context.Context, settled func() (bool, error)) error {
	for {
		l.partition.mu.Lock()
		done, err := settled()
		if !done && !l.IsCurrent() {
			done, err = true, kerr.NotLeaderForPartition
		}
		if done {
			l.partition.mu.Unlock()
			return err
		}
		if l.moved == nil {
			l.moved = make(chan struct{})
		}
		moved := l.moved
		l.partition.mu.Unlock()
		if l.partition.manager.isIsolated(l) {
			return kerr.NotLeaderForPartition
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// maybeAlterISR asks for a new ISR if the present one is no longer true. The caller holds replica.mu.
func (l *Leader) maybeAlterISR(now time.Time) {
	m := l.partition.manager
	if l.tracker.Propose(now, m.maxLag, m.live) {
		m.proposals.add(l)
	}
}

func (l *Leader) proposal() *metadata.ISRChange {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	if !l.IsCurrent() {
		return nil
	}
	return l.tracker.Proposal()
}

func (m *ReplicaManager) live(member metadata.ISRMember) bool {
	broker := m.options.Cluster.Image().Broker(member.Broker)
	return broker != nil && broker.State == metadata.Live && broker.Epoch == member.BrokerEpoch
}
