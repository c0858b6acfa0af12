package replication

import (
	"context"
	"slices"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// A replica whose log is missing or corrupt is reported to the controller as lost. It must have left
// the ISR and the ELR before it leads, acknowledges or repairs anything, since the controller would
// otherwise count on it for committed records that it does not have.

// OnCorruption starts the repair of a log in which storage has found corruption. It does not block.
func (m *ReplicaManager) OnCorruption(log *storage.Log) {
	if p := m.Partition(KeyOf(log.ID())); p != nil && p.log == log {
		m.lostReplicaReports.add(p)
	}
}

// reportLostReplicas suspends the partitions, reports them, and lets them take a role again once
// they have the metadata in which the controller no longer counts on them. After an error they stay
// suspended until a later attempt succeeds.
func (m *ReplicaManager) reportLostReplicas(ctx context.Context, partitions []*Partition) (err error) {
	partitions = slices.DeleteFunc(slices.Clone(partitions), func(p *Partition) bool { return !p.isReadyToReportLost() })
	if len(partitions) == 0 {
		return nil
	}
	slices.SortFunc(partitions, func(a, b *Partition) int { return a.key.Compare(b.key) })
	// If a disk hangs meanwhile, the next attempt goes on without its partitions.
	noneHung := func() bool {
		return !slices.ContainsFunc(partitions, func(p *Partition) bool { return p.disk().Hung() })
	}
	notify.While(ctx, m.options.Logs.Disks().Changed, noneHung, func(ctx context.Context) { err = m.suspendAndReport(ctx, partitions) })
	return err
}

func (m *ReplicaManager) suspendAndReport(ctx context.Context, partitions []*Partition) error {
	if err := setSuspended(ctx, partitions, true); err != nil {
		return err
	}
	keys := make([]metadata.TopicIDPartition, len(partitions))
	for i, p := range partitions {
		keys[i] = p.key
	}
	if err := m.options.Controller.ReportLost(ctx, m.self.Broker, m.self.BrokerEpoch, keys); err != nil {
		return err
	}
	if _, err := m.awaitSubmitted(ctx, m.options.Cluster.Image().Version()); err != nil {
		return err
	}
	return setSuspended(ctx, partitions, false)
}

// isReadyToReportLost is false for a replica whose disk hangs, since its jobs would hold up the other
// disks' reports. It is then queued again, for when the state of the disks has changed.
//
// It is also false if the controller knows of the corruption and does not count on this replica, since a
// second report could undo its election. And it is false if the controller has elected it for lack of a
// better one. That goes on leading until it is repaired, or has a follower in sync.
func (p *Partition) isReadyToReportLost() bool {
	if reports := p.manager.lostReplicaReports; p.disk().Hung() || !p.lockUnlessHung() {
		if reports.postpone(p); !p.disk().Hung() { // The change may have come before postpone.
			reports.add()
		}
		return false
	}
	defer p.mu.Unlock()
	if !p.corruptionReported.Load() || p.suspended {
		return true
	}
	return p.state != nil && isElectable(p.state, p.manager.self.Broker) && (p.leader.Load() == nil || len(p.state.ISR) != 1)
}

// setSuspended submits a job for each partition that takes its role away or gives it back, and waits
// for them.
func setSuspended(ctx context.Context, partitions []*Partition, suspended bool) error {
	finished := make(chan struct{}, len(partitions))
	for _, p := range partitions {
		work := func() error {
			p.mu.Lock()
			p.suspended = suspended
			if !suspended {
				p.corruptionReported.Store(p.isCorrupt())
			}
			p.mu.Unlock()
			return p.applyState(p.state)
		}
		p.submit(func(done func()) { p.runOn(p.workers.roles, work, done) }, func() { finished <- struct{}{} })
	}
	for range partitions {
		select {
		case <-finished:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return context.Cause(partitions[0].manager.jobsCtx) // The jobs are skipped once that has ended.
}
