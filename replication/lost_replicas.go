package replication

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// A log that is missing or damaged is unsound. Its replica leaves the ISR and the eligible set
// before it leads, acknowledges or repairs anything.

// adoptLogs reports missing logs before anything creates them, since an empty log would pass
// for a whole one after the next restart.
func (m *ReplicaManager) adoptLogs(ctx context.Context) error {
	image := m.options.Cluster.Image()
	for _, log := range m.options.Logs.Logs() {
		if isRenamedCopy(image, log.ID()) {
			m.log.Info("leaving a directory alone that holds a copy of a log under another name", zap.String("dir", log.Dir()))
			m.options.Logs.Ignore(log)
		} else if key := keyOf(log); key.Topic != (metadata.TopicID{}) && m.partition(key) == nil {
			m.addPartition(log)
		} else if err := m.setAside(log); err != nil {
			return err
		}
	}
	var unsound []metadata.TopicIDPartition
	for partition := range image.Partitions() {
		r := m.partition(partition.Key)
		if r != nil {
			r.corruptionReported.Store(r.isCorrupt())
		}
		if m.isElectable(partition) && (r == nil || r.corruptionReported.Load()) {
			m.log.Warn("the log is missing or damaged; it will be copied from another replica if there is one",
				zap.String("topic", image.Topic(partition.Key.Topic).Name), zap.Int32("partition", partition.Key.Partition))
			unsound = append(unsound, partition.Key)
		}
	}
	if len(unsound) == 0 {
		return nil
	}
	if err := m.options.Controller.ReportLost(ctx, m.self.Broker, m.self.BrokerEpoch, unsound); err != nil {
		return fmt.Errorf("reporting missing logs: %w", err)
	}
	return nil
}

// isRenamedCopy recognises an operator's copy of a log, since a topic never changes its name.
func isRenamedCopy(image *metadata.Image, id storage.ID) bool {
	if topic := image.Topic(id.TopicID); topic != nil {
		return topic.Name != id.Topic
	}
	deleted := image.DeletedTopic(id.TopicID)
	return deleted != nil && deleted.Name != id.Topic
}

// OnCorruption starts the repair of a log in which the Store found damage. It does not block.
func (m *ReplicaManager) OnCorruption(log *storage.Log) {
	if r := m.partition(keyOf(log)); r != nil && r.log == log {
		m.lostReplicaReports.add(r)
	}
}

func (m *ReplicaManager) reportLostReplicas(ctx context.Context, suspects []*Partition) error {
	var reported []*Partition
	var keys []metadata.TopicIDPartition
	m.roles.Lock()
	for _, r := range suspects {
		// A damaged leader that was elected for want of a better one stays, until it has a
		// follower in sync to be repaired from.
		if r.corruptionReported.Load() && r.leader.Load() != nil && len(r.state.ISR) == 1 {
			continue
		}
		_ = r.setSuspended(true) // only taking a role can fail
		reported, keys = append(reported, r), append(keys, r.key)
	}
	m.roles.Unlock()
	if len(keys) == 0 {
		return nil
	}
	if err := m.options.Controller.ReportLost(ctx, m.self.Broker, m.self.BrokerEpoch, keys); err != nil {
		return err
	}
	if err := m.awaitApplied(ctx, m.options.Cluster.Image().Version()); err != nil {
		return err
	}
	m.roles.Lock()
	defer m.roles.Unlock()
	for _, r := range reported {
		if err := r.setSuspended(false); err != nil {
			return err
		}
	}
	m.followers.metadataMoved()
	return nil
}

func (r *Partition) setSuspended(suspended bool) error {
	r.mu.Lock()
	r.suspended = suspended
	if !suspended {
		r.corruptionReported.Store(r.isCorrupt())
	}
	r.mu.Unlock()
	return r.applyState(r.state)
}

func (r *Partition) isCorrupt() bool {
	_, damaged := r.log.FirstCorruptOffset()
	return damaged
}

// logEnd counts a damaged log in full if its last batch can be read, since shorter replicas can
// then take the tail from it before it is repaired from them. The caller holds r.mu.
func (r *Partition) logEnd() metadata.LogEnd {
	end := metadata.LogEnd{Key: r.key, LeaderEpoch: r.state.LeaderEpoch, LastEpoch: r.log.LatestEpoch(), Offset: r.log.LogEndOffset()}
	if end.CorruptOffset, end.Corrupt = r.log.FirstCorruptOffset(); end.Corrupt && end.CorruptOffset < end.Offset {
		last, err := r.log.Read(end.Offset-1, end.Offset, 1, true)
		if last.Release(); err != nil {
			end.LastEpoch, end.Offset = r.log.EpochAt(end.CorruptOffset), end.CorruptOffset
		}
	}
	return end
}
