package replication

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/isr"
)

// Leader is one leader epoch of one partition on this broker. When the epoch is over, every
// call and every wait fails with NOT_LEADER_OR_FOLLOWER.
type Leader struct {
	replica    *replica
	epoch      int32
	epochStart int64

	// Written under replica.mu.
	highWatermark  atomic.Int64
	leaderAckLimit atomic.Int64 // how far writes with AckLeader may be acknowledged

	// Guarded by replica.mu.
	tracker   *isr.Tracker
	consumers map[*Cursor]struct{}
	feeds     []*feed
	handover  *handover     // nil unless a planned change of leader is being prepared
	moved     chan struct{} // made by a waiter, closed by whatever may end a wait
	// flushing says that a goroutine is flushing, and flushWanted that it must go round again.
	flushing, flushWanted bool
}

// lead begins the epoch of r.partition. The caller holds r.mu.
func (r *replica) lead() error {
	end := r.log.LogEndOffset()
	if err := r.log.AssignEpochStartOffset(r.partition.LeaderEpoch, end); err != nil {
		return err
	}
	committed := r.log.HighWatermark()
	l := &Leader{replica: r, epoch: r.partition.LeaderEpoch, epochStart: end}
	l.tracker = isr.New(r.manager.self, r.partition, committed, end, time.Now())
	l.highWatermark.Store(committed)
	r.leader.Store(l)
	if r.manager.stopping.Load() {
		l.beginHandover()
	}
	l.storeOwnCopy(end)
	if len(r.partition.Replicas) == 1 && r.damaged() {
		r.manager.routines.Go(l.absolve)
	}
	return nil
}

// Epoch is the leader epoch.
func (l *Leader) Epoch() int32 { return l.epoch }

// Current reports whether the epoch still lasts.
func (l *Leader) Current() bool { return l.replica.leader.Load() == l }

func (l *Leader) update(partition *metadata.Partition) {
	l.tracker.Update(partition, time.Now())
	l.publish()
	l.wakeWaiters() // the ISR may have fallen below the minimum
	l.review(time.Now())
	l.keepTombstonesForLaggards()
}

func (l *Leader) resign() {
	l.replica.leader.Store(nil)
	l.replica.log.KeepTombstones(false)
	l.wakeWaiters()
	l.notifyConsumers()
}

// publish makes known how far writes may be acknowledged and read. The caller holds replica.mu.
func (l *Leader) publish() {
	if limit := l.tracker.LeaderAckLimit(); limit > l.leaderAckLimit.Load() {
		l.leaderAckLimit.Store(limit)
	}
	if l.handover != nil {
		l.wakeWaiters()
	}
	if committed := l.tracker.HighWatermark(); committed > l.highWatermark.Load() {
		l.replica.log.AdvanceHighWatermark(committed)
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
	for cursor := range l.consumers {
		if cursor.queue() {
			notify.Poke(cursor.watch.ready)
		}
	}
}

// await blocks until settled, which runs under replica.mu, reports that the wait is over.
func (l *Leader) await(ctx context.Context, settled func() (bool, error)) error {
	for {
		l.replica.mu.Lock()
		done, err := settled()
		if !done && !l.Current() {
			done, err = true, kerr.NotLeaderForPartition
		}
		if done {
			l.replica.mu.Unlock()
			return err
		}
		if l.moved == nil {
			l.moved = make(chan struct{})
		}
		moved := l.moved
		l.replica.mu.Unlock()
		if l.replica.manager.cutOff(l) {
			return kerr.NotLeaderForPartition
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// review asks for a new ISR if the present one is no longer true. The caller holds replica.mu.
func (l *Leader) review(now time.Time) {
	m := l.replica.manager
	if l.tracker.Propose(now, m.maxLag, m.live) {
		m.proposals.add(l)
	}
}

func (l *Leader) proposal() *metadata.ISRChange {
	l.replica.mu.Lock()
	defer l.replica.mu.Unlock()
	if !l.Current() {
		return nil
	}
	return l.tracker.Proposal()
}

func (m *Manager) live(member metadata.ISRMember) bool {
	broker := m.options.Cluster.Image().Broker(member.Broker)
	return broker != nil && broker.State == metadata.Live && broker.Epoch == member.BrokerEpoch
}
