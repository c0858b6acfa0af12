package replication

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// Apply brings the replicas in line with image. An error means that the disk failed.
func (m *ReplicaManager) Apply(image *metadata.Image, change metadata.Delta) error {
	m.roles.Lock()
	defer m.roles.Unlock()
	if holder := image.Broker(m.self.Broker); holder != nil && holder.Epoch > m.self.BrokerEpoch {
		m.stopAll() // the roles are another process's, and this one is about to stop
		return nil
	}
	previous := m.applied.Load()
	next := &applied{image, previous.settings, make(chan struct{})}
	everything := change.All
	for resource := range change.Configs {
		everything = everything || resource.Kind == metadata.BrokerResource
	}
	if everything {
		next.settings = m.options.Settings.WithDynamic(
			image.Overrides(metadata.Resource{Kind: metadata.BrokerResource}),
			image.Overrides(metadata.Resource{Kind: metadata.BrokerResource, Name: strconv.Itoa(int(m.self.Broker))}))
	}
	keys := slices.SortedFunc(maps.Keys(m.affected(image, change, everything)), metadata.TopicIDPartition.Compare)
	// Removal goes first, because a new topic may want a deleted one's directory name.
	if err := m.dropUnassigned(image, keys); err != nil {
		return err
	}
	if err := m.takeAssigned(next, keys); err != nil {
		return err
	}
	for deletion := range image.DeletedTopics() {
		if _, changed := change.Topics[deletion.ID]; (changed || change.All) && slices.Contains(deletion.Pending, m.self.Broker) {
			m.deletions.add(deletion.ID)
		}
	}
	m.applied.Store(next)
	close(previous.superseded)
	if change.All || len(change.Brokers) > 0 {
		m.reviewLeaders() // a follower that had caught up may have become live
	}
	m.followers.metadataMoved()
	return nil
}

func (m *ReplicaManager) affected(image *metadata.Image, change metadata.Delta, everything bool) map[metadata.TopicIDPartition]struct{} {
	keys := make(map[metadata.TopicIDPartition]struct{}, len(change.Partitions))
	maps.Copy(keys, change.Partitions)
	if everything {
		for r := range m.allPartitions {
			keys[r.key] = struct{}{}
		}
		for partition := range image.Partitions() {
			keys[partition.Key] = struct{}{}
		}
		return keys
	}
	for resource := range change.Configs {
		if topic := image.TopicNamed(resource.Name); topic != nil {
			for partition := range image.PartitionsOf(topic.ID) {
				keys[partition.Key] = struct{}{}
			}
		}
	}
	return keys
}

func (m *ReplicaManager) assigned(partition *metadata.Partition) bool {
	return partition != nil && slices.Contains(partition.Replicas, m.self.Broker)
}

// dropUnassigned deletes a log only on the metadata's word: its topic is deleted, or a move has
// passed the partition to others. Any other log without a place is set aside.
func (m *ReplicaManager) dropUnassigned(image *metadata.Image, keys []metadata.TopicIDPartition) error {
	var doomed []*storage.Log
	for _, key := range keys {
		r, partition := m.partition(key), image.Partition(key)
		if r == nil || m.assigned(partition) {
			continue
		}
		r.stop()
		m.partitions.Delete(key)
		if image.DeletedTopic(key.Topic) != nil || partition != nil && m.heldElsewhere(partition) {
			doomed = append(doomed, r.log)
		} else if err := m.setAside(r.log); err != nil {
			return err
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	m.log.Info("deleting replicas", zap.Int("count", len(doomed)))
	return m.options.Logs.Delete(doomed...)
}

func (m *ReplicaManager) heldElsewhere(p *metadata.Partition) bool {
	return p.Leader != metadata.NoBroker && slices.Contains(p.RemovedReplicas, m.self.Broker)
}

func (m *ReplicaManager) setAside(log *storage.Log) error {
	m.log.Warn("the metadata has no place for this directory; it is kept with the suffix -stray", zap.String("dir", log.Dir()))
	return m.options.Logs.MarkStray(log)
}

func (m *ReplicaManager) takeAssigned(state *applied, keys []metadata.TopicIDPartition) error {
	configs := map[metadata.TopicID]*config.Topic{}
	throttles := map[metadata.TopicID]topicThrottle{}
	for _, key := range keys {
		partition := state.image.Partition(key)
		if !m.assigned(partition) {
			continue
		}
		topic := state.image.Topic(key.Topic)
		settings := configs[topic.ID]
		if settings == nil {
			overrides := state.image.Overrides(metadata.Resource{Kind: metadata.TopicResource, Name: topic.Name})
			settings = new(state.settings.Topic(overrides))
			if internal := internaltopic.Named(topic.Name); internal != nil && internal.AlwaysSync {
				settings.FlushMessages = 1
			}
			configs[topic.ID], throttles[topic.ID] = settings, m.topicThrottle(state.settings, overrides)
		}
		if err := m.applyPartition(topic, partition, settings, throttles[topic.ID](partition)); err != nil {
			return fmt.Errorf("partition %d of topic %s: %w", key.Partition, topic.Name, err)
		}
	}
	return nil
}

func (m *ReplicaManager) applyPartition(topic *metadata.Topic, partition *metadata.Partition, settings *config.Topic, limits *throttle) error {
	r := m.partition(partition.Key)
	if r == nil {
		id := storage.ID{TopicID: topic.ID, Topic: topic.Name, Partition: partition.Key.Partition}
		log, err := m.options.Logs.Create(id, logConfig(settings, topic))
		if err != nil {
			return err
		}
		r = m.addPartition(log)
		r.corruptionReported.Store(r.isCorrupt()) // a log that Create has recovered was reported as missing
	}
	if err := r.configure(settings, topic); err != nil {
		return err
	}
	r.setThrottle(limits)
	return r.applyState(partition)
}

func logConfig(c *config.Topic, topic *metadata.Topic) storage.Config {
	return storage.Config{
		SegmentBytes: c.SegmentBytes, SegmentMs: c.SegmentMs, SegmentJitterMs: c.SegmentJitterMs,
		IndexIntervalBytes: c.IndexIntervalBytes,
		Delete:             c.Delete, RetentionMs: c.RetentionMs, RetentionBytes: c.RetentionBytes,
		Compact: c.Compact, DeleteRetentionMs: c.DeleteRetentionMs, MinDirtyRatio: c.MinDirtyRatio,
		MinCompactionLagMs: c.MinCompactionLagMs, MaxCompactionLagMs: c.MaxCompactionLagMs,
		FlushMessages: c.FlushMessages, FlushMs: c.FlushMs,
		UsesReserve: internaltopic.Is(topic.Name),
	}
}
