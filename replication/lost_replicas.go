package replication

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// A replica whose log is missing or corrupt is reported to the controller as lost. It must have left
// the ISR and the ELR before it leads, acknowledges or repairs anything, since the controller would
// otherwise count on it for committed records that it does not have.

func keyOf(log *storage.Log) metadata.TopicIDPartition {
	id := log.ID()
	return metadata.TopicIDPartition{Topic: id.TopicID, Partition: id.Partition}
}

// adoptLogs makes a Partition of each log that was found at startup, and reports the lost replicas.
// A missing log is reported before Apply creates it, since an empty log would pass for a complete one
// after the next restart.
func (m *ReplicaManager) adoptLogs(ctx context.Context) error {
	image := m.options.Cluster.Image()
	for _, log := range m.options.Logs.Logs() {
		if isRenamedCopy(image, log.ID()) {
			m.log.Info("leaving a directory alone that holds a copy of a log under another name", zap.String("dir", log.Dir()))
			m.options.Logs.Ignore(log)
		} else if key := keyOf(log); key.Topic != (metadata.TopicID{}) && m.assigned[key] == nil {
			m.assigned[key] = &Partition{manager: m, key: key, topic: log.ID().Topic}
			m.assigned[key].setLog(log)
		} else {
			m.markStray(log)
		}
	}
	m.adoptUnloadedLogs(image)
	m.adoptOfflineReplicas(image)
	var lost []metadata.TopicIDPartition
	for state := range image.PartitionsOn(m.self.Broker) {
		if p := m.assigned[state.Key]; isElectable(state, m.self.Broker) && (p == nil || p.corruptionReported.Load()) {
			m.log.Warn("the log is missing or corrupt; it will be copied from another replica if there is one",
				zap.String("topic", image.Topic(state.Key.Topic).Name), zap.Int32("partition", state.Key.Partition))
			lost = append(lost, state.Key)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	if err := m.options.Controller.ReportLost(ctx, m.self.Broker, m.self.BrokerEpoch, lost); err != nil {
		return fmt.Errorf("reporting missing logs: %w", err)
	}
	return nil
}

// isRenamedCopy reports whether a log has a known topic ID under another topic name. A topic never
// changes its name, so that is a copy which an operator has made.
func isRenamedCopy(image *metadata.Image, id storage.ID) bool {
	if topic := image.Topic(id.TopicID); topic != nil {
		return topic.Name != id.Topic
	}
	deleted := image.DeletedTopic(id.TopicID)
	return deleted != nil && deleted.Name != id.Topic
}

// OnCorruption starts the repair of a log in which storage has found corruption. It does not block.
func (m *ReplicaManager) OnCorruption(log *storage.Log) {
	if p := m.Partition(keyOf(log)); p != nil && p.log == log {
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

// LogEnds tells the controller how long this broker's logs are, so that it can elect the longest when
// a partition has no electable replica (KIP-966's unclean recovery). It answers only for partitions
// that it knows to be leaderless, because only their logs stand still.
func (m *ReplicaManager) LogEnds(keys []metadata.TopicIDPartition) []metadata.LogEnd {
	var ends []metadata.LogEnd
	for _, key := range keys {
		p := m.Partition(key)
		if p == nil {
			continue
		}
		// Reading a corrupt log may wait for the disk, so the state is compared instead of held.
		if state := p.stateIfLeaderless(); state != nil {
			if end := p.logEnd(state.LeaderEpoch); p.stateIfLeaderless() == state {
				ends = append(ends, end)
			}
		}
	}
	return ends
}

func (p *Partition) stateIfLeaderless() *metadata.Partition {
	if !p.lockUnlessHung() {
		return nil
	}
	defer p.mu.Unlock()
	if p.state == nil || p.state.Leader != metadata.NoBroker || p.suspended {
		return nil
	}
	return p.state
}

// logEnd counts a corrupt log up to its last batch that can be read. Shorter replicas can then fetch
// its tail, before it is repaired from them. It counts at least up to its high watermark, because a
// shorter leader would give committed offsets to other records.
func (p *Partition) logEnd(leaderEpoch int32) metadata.LogEnd {
	end := metadata.LogEnd{Key: p.key, LeaderEpoch: leaderEpoch, LastEpoch: p.log.LatestEpoch(), Offset: p.log.LogEndOffset()}
	if end.CorruptOffset, end.Corrupt = p.log.FirstCorruptOffset(); end.Corrupt && end.CorruptOffset < end.Offset {
		end.Offset = max(p.readableEnd(end.CorruptOffset, end.Offset), p.log.HighWatermark())
		end.LastEpoch = p.log.EpochAt(end.Offset)
	}
	return end
}
