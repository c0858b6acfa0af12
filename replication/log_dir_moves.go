package replication

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// MoveReplica starts to move this broker's replica of a partition to the log directory at path, or
// cancels its move if it is there (KIP-113). The replica keeps its role throughout.
//
// If the broker has no such replica, the call fails, but a replica that it gets later is created in
// that directory. Kafka's reassignment tool relies on that.
func (m *ReplicaManager) MoveReplica(ctx context.Context, topic string, partition int32, path string) error {
	logs, image := m.options.Logs, m.options.Cluster.Image()
	target, err := logs.FindDir(path)
	if err != nil {
		return err
	}
	absent := kerr.UnknownTopicOrPartition
	if found := image.TopicNamed(topic); found != nil {
		key := metadata.TopicIDPartition{Topic: found.ID, Partition: partition}
		if err := m.OfflineError(key); err != nil {
			return err
		}
		if p := m.Partition(key); p != nil {
			// A log that is closed is being deleted.
			if err := logs.Move(ctx, p.log, target); !errors.Is(err, kerr.NotLeaderForPartition) {
				return err
			}
		}
		if image.Partition(key) != nil {
			absent = kerr.ReplicaNotAvailable
		}
	}
	if err := logs.PreferDir(topic, partition, target); err != nil {
		return err
	}
	return absent
}

// configureLogDirs gives storage the broker's settings for moves and for the placement of new logs, if
// they may have changed.
func (m *ReplicaManager) configureLogDirs(image *metadata.Image, delta metadata.Delta) {
	changed := delta.All
	for resource := range delta.Configs {
		changed = changed || resource.Kind == metadata.BrokerResource
	}
	if changed {
		settings := m.options.DynamicSettings(image)
		m.options.Logs.Cordon(config.CordonedLogDirs.Get(settings))
		m.options.Logs.SetMoveRate(config.LogDirMoveRate.Get(settings))
	}
}
