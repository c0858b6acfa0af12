package replication

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/isr"
	"github.com/ikada-io/ikada/storage"
)

// Leader is a Partition's role for one leader epoch that this broker leads. When the epoch is over,
// every call and every wait fails with NOT_LEADER_OR_FOLLOWER.
type Leader struct {
	partition *Partition
	epoch     int32
	// epochStartOffset is the log end offset at which the epoch began.
	epochStartOffset int64
	// monotonicFrom is the highest that an earlier leader's high watermark can have been.
	monotonicFrom int64

	// These are written under partition.mu. They stand still when the epoch ends, whereas the log's
	// own high watermark goes on under the next leader, over what may be different records.
	highWatermark  atomic.Int64
	leaderAckLimit atomic.Int64 // how far writes with AckLeader may be acknowledged

	// tookLeaderAck means that this broker's time as leader has had a write with AckLeader.
	tookLeaderAck atomic.Bool
	// deposed is set by depose.
	deposed atomic.Bool
	flushes leaderFlushes
	// mirror is that field of the partition's metadata. It is written under partition.mu.
	mirror atomic.Pointer[metadata.PartitionMirror]

	// The rest is guarded by partition.mu.

	tracker *isr.Tracker
	// followers has an entry for each follower that is connected and fetching in this epoch.
	followers []connectedFollower
	// transfer is nil unless a leadership transfer is being prepared.
	transfer *leadershipTransfer
	// changed is made by a waiter, and closed by whatever may end a wait.
	changed chan struct{}
	// awaitsLeaderAck means that one of the waiters waits for leaderAckLimit.
	awaitsLeaderAck bool
	// copyingToStore is set by LocalLog.KeepTombstones.
	copyingToStore bool
}

// makeLeader begins the epoch of p.state. It is called by a job, for a partition without a role, so
// the log stands still until the role is set. before is the Leader that the job has just ended, or nil.
func (p *Partition) makeLeader(before *Leader) error {
	if err := p.applyMirrorTruncation(); err != nil {
		return err
	}
	if err := p.continueAfterStore(true); err != nil {
		return err
	}
	m, end := p.manager, p.log.LogEndOffset()
	if err := p.log.AssignEpochStartOffset(p.state.LeaderEpoch, end); err != nil {
		return err
	}
	// A follower that was catching up may know records to be committed that are not yet on its own
	// disk. As the leader it would show them at once.
	if p.settings.Load().FlushMessages == 1 && p.log.HighWatermark() > p.log.FlushedOffset() {
		if err := storage.FlushAll([]*storage.Log{p.log}); err != nil {
			return err
		}
	}
	if len(p.state.Replicas) == 1 { // Until then, consumers could not read across the gaps.
		if err := p.log.AcceptCompactionGaps(); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	highWatermark := p.log.HighWatermark()
	l := &Leader{partition: p, epoch: p.state.LeaderEpoch, epochStartOffset: end, monotonicFrom: end}
	l.tracker = isr.New(m.self, p.state, highWatermark, end, time.Now())
	if before != nil && before.epoch == l.epoch-1 { // Nobody else has led in between.
		l.monotonicFrom = min(before.monotonicFrom, end)
		l.tookLeaderAck.Store(before.tookLeaderAck.Load())
		l.tracker.InheritLeaderAcks(before.tracker)
	}
	p.unsettle()
	l.highWatermark.Store(highWatermark)
	l.flushes.onFlushed, l.flushes.requestedEnd = l.onFlushed, -1
	l.setMirror(p.state.Mirror)
	p.leader.Store(l)
	if m.shuttingDown.Load() {
		l.beginTransfer()
	}
	l.countOwnLog(nil)
	if len(p.state.Replicas) == 1 && p.isCorrupt() {
		m.routines.Go(l.clearCorruptionIfIntact)
	} else if p.corruptionReported.Load() {
		m.routines.Go(func() { p.keepRepairing(l.IsCurrent, func() {}) })
	}
	return nil
}

// Partition is the partition that l leads.
func (l *Leader) Partition() *Partition { return l.partition }

// Key names the partition.
func (l *Leader) Key() metadata.TopicIDPartition { return l.partition.key }

// Epoch is the leader epoch.
func (l *Leader) Epoch() int32 { return l.epoch }

// IsCurrent reports whether the epoch still lasts.
func (l *Leader) IsCurrent() bool { return l.partition.leader.Load() == l && !l.deposed.Load() }

// Settings are those of the partition's topic.
func (l *Leader) Settings() *config.Topic { return l.partition.settings.Load() }

// update takes new metadata within the same epoch. The caller holds partition.mu.
func (l *Leader) update(state *metadata.Partition) {
	l.setMirror(state.Mirror)
	l.tracker.Update(state, time.Now())
	l.partition.unsettle()
	l.publishOffsets()
	l.wakeWaiters() // The ISR may have fallen below min.insync.replicas.
	l.maybeAlterISR(time.Now())
	l.updateTombstoneRetention()
}

// resign ends the epoch. The caller holds partition.mu.
func (l *Leader) resign() {
	l.partition.leader.Store(nil)
	l.partition.log.KeepTombstones(false)
	l.wakeWaiters()
	l.partition.notifyWatchers()
}

// publishOffsets makes known how far the tracker lets writes be acknowledged and read. The caller
// holds partition.mu.
func (l *Leader) publishOffsets() {
	limit, highWatermark := l.tracker.LeaderAckLimit(), l.tracker.HighWatermark()
	// A transfer waits for the progress of single followers, which need not move either offset.
	wake := l.transfer != nil
	if limit > l.leaderAckLimit.Load() {
		l.leaderAckLimit.Store(limit)
		wake = wake || l.awaitsLeaderAck
	}
	if highWatermark > l.highWatermark.Load() {
		l.partition.log.AdvanceHighWatermark(highWatermark)
		l.highWatermark.Store(highWatermark)
		l.sendHighWatermark()
		l.partition.notifyWatchers()
		wake = true
	}
	if wake {
		l.wakeWaiters()
	}
}

// wakeWaiters has each call of await check its condition again. The caller holds partition.mu.
func (l *Leader) wakeWaiters() {
	if l.changed != nil {
		close(l.changed)
		l.changed, l.awaitsLeaderAck = nil, false
	}
}

// await blocks until check, which runs under partition.mu, reports that the wait is over, and returns
// its error. It fails if the epoch ends first, or if the leader finds itself isolated.
func (l *Leader) await(ctx context.Context, check func() (done bool, err error)) error {
	for {
		l.partition.mu.Lock()
		done, err := check()
		if !done && !l.IsCurrent() {
			done, err = true, kerr.NotLeaderForPartition
		}
		if done {
			l.partition.mu.Unlock()
			return err
		}
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		changed := l.changed
		l.partition.mu.Unlock()
		if l.isIsolated() {
			return kerr.NotLeaderForPartition
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// isIsolated reports whether the leader has followers in sync, and for isolationTime has
// heard from neither them nor the controller. It has then probably been replaced without knowing, and
// refusing its clients sends them to look for the new leader.
func (l *Leader) isIsolated() bool {
	m := l.partition.manager
	if time.Since(m.options.Cluster.ControllerContact()) <= m.isolationTime() {
		return false
	}
	l.partition.mu.Lock()
	inSync := l.tracker.Partition().ISR
	l.partition.mu.Unlock()
	return len(inSync) > 1 && !slices.ContainsFunc(inSync, func(broker int32) bool {
		return m.fetchServer.HeardWithin(broker, m.isolationTime())
	})
}

// isolationTime is about how long the others take to replace a broker that none of them can reach. It is longer
// than the pauses of an idle follower, which last up to a third of a session.
func (m *ReplicaManager) isolationTime() time.Duration { return m.sessionTimeout / 2 }

// maybeAlterISR asks the controller for a new ISR if a follower has fallen behind or caught up. The
// caller holds partition.mu.
func (l *Leader) maybeAlterISR(now time.Time) {
	m := l.partition.manager
	if l.tracker.Propose(now, m.maxLag, l.mayJoinISR) {
		m.isrChanges.add(l)
	}
}

// pendingISRChange is the change that the controller has yet to decide on, or nil.
func (l *Leader) pendingISRChange() *metadata.ISRChange {
	if !l.partition.lockUnlessHung() {
		return nil
	}
	defer l.partition.mu.Unlock()
	if !l.IsCurrent() {
		return nil
	}
	return l.tracker.Proposal()
}

// isLive reports whether a follower may join an ISR: it is unfenced and not shutting down (KIP-841),
// and is the process that fetched (KIP-903).
func (m *ReplicaManager) isLive(member metadata.ISRMember) bool {
	broker := m.options.Cluster.Image().Broker(member.Broker)
	return broker != nil && broker.State == metadata.Live && broker.Epoch == member.BrokerEpoch
}
