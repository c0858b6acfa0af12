package replication

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// This file takes over what a starting broker finds in its log directories.

// adoptLogs makes a Partition of each log that was found at startup, and reports the lost replicas.
// A missing log is reported before Apply creates it, since an empty log would pass for a complete one
// after the next restart.
func (m *ReplicaManager) adoptLogs(ctx context.Context) error {
	image := m.options.Cluster.Image()
	for _, log := range m.options.Logs.Logs() {
		if isRenamedCopy(image, log.ID()) {
			m.log.Info("leaving a directory alone that holds a copy of a log under another name", zap.String("dir", log.Dir()))
			m.options.Logs.Ignore(log)
		} else if key := KeyOf(log.ID()); key.Topic != (metadata.TopicID{}) && m.assigned[key] == nil {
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

// adoptUnloadedLogs makes an offline Partition of each log that could not be loaded at startup. Its
// records may all be there, so it is not reported as lost.
func (m *ReplicaManager) adoptUnloadedLogs(image *metadata.Image) {
	for _, log := range m.options.Logs.UnloadedLogs() {
		key := KeyOf(log.ID)
		if !isRenamedCopy(image, log.ID) && m.assigned[key] == nil {
			m.assigned[key] = &Partition{manager: m, key: key, topic: log.ID.Topic, unloaded: true}
			m.assigned[key].setOffline(offlineReason{cause: log.Err, unloaded: true})
		}
	}
}

// adoptOfflineReplicas makes a Partition of each replica that the registration has marked as offline,
// because its log may be in a directory that is offline.
func (m *ReplicaManager) adoptOfflineReplicas(image *metadata.Image) {
	var cause error
	for _, dir := range LogDirsOf(m.options.Logs) {
		if dir.State.Offline() && cause == nil {
			cause = kafkaerr.New(kerr.KafkaStorageError, "%s", describeOfflineDir(dir))
		}
	}
	for state := range image.PartitionsOn(m.self.Broker) {
		if cause != nil && state.IsOffline(m.self.Broker) && m.assigned[state.Key] == nil {
			p := &Partition{manager: m, key: state.Key, topic: image.Topic(state.Key.Topic).Name, logOutOfReach: true}
			m.assigned[p.key] = p
			p.setOffline(offlineReason{cause: cause})
		}
	}
}

func describeOfflineDir(dir metadata.LogDir) string {
	if dir.State == metadata.LogDirMissing {
		return fmt.Sprintf("the log directory %s is missing: %s", dir.Path, dir.Reason)
	}
	return fmt.Sprintf("the log directory %s has failed: %s", dir.Path, dir.Reason)
}
