package decide

import (
	"iter"
	"math"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// defaultFactor is the replication factor of a topic for which nobody chooses one. In a cluster with
// fewer brokers the topic starts with fewer replicas and, from version.LevelAutoReplicationFactor
// on, gains the rest as brokers join.
const defaultFactor = 3

// automaticFactor returns the replication factor that a topic grows to automatically, or 0.
func automaticFactor(image *metadata.Image, settings *config.Settings, topic *metadata.Topic) int {
	if internal := internaltopic.Named(topic.Name); internal != nil {
		return int(internal.ReplicationFactor.Get(settings))
	}
	if topic.InitialReplicationFactor > 0 || isAuditTopic(image, topic.Name) {
		return defaultFactor
	}
	return 0
}

// topicsWithTargetFactor returns the only topics to which the controller may add replicas of its own accord.
func topicsWithTargetFactor(image *metadata.Image) map[metadata.TopicID]*metadata.Topic {
	topics := map[metadata.TopicID]*metadata.Topic{}
	for topic := range image.GrowingTopics() {
		topics[topic.ID] = topic
	}
	for _, internal := range internaltopic.All() {
		if topic := image.TopicNamed(internal.Name); topic != nil {
			topics[topic.ID] = topic
		}
	}
	if topic := image.TopicNamed(internaltopic.Audit); topic != nil {
		topics[topic.ID] = topic
	}
	for partition := range image.PartitionsWithTargetFactor() {
		topics[partition.Key.Topic] = image.Topic(partition.Key.Topic)
	}
	return topics
}

// targetFactors yields each partition of a topic with the number of replicas that the controller
// raises it to, if it has fewer. That is the topic's automatic factor, or the factor from before the
// partition lost a replica with a removed broker, capped at the number of available brokers.
func targetFactors(image *metadata.Image, settings *config.Settings, topic *metadata.Topic, available int) iter.Seq2[*metadata.Partition, int] {
	return func(yield func(*metadata.Partition, int) bool) {
		automatic := automaticFactor(image, settings, topic)
		for partition := range image.PartitionsOf(topic.ID) {
			if !yield(partition, min(available, max(automatic, int(partition.TargetReplicationFactor)))) {
				return
			}
		}
	}
}

// wantedReplicationFactors returns a new replication factor for each topic that has a partition
// below its target factor, not counting partitions that are already being reassigned to it.
func wantedReplicationFactors(image *metadata.Image, settings *config.Settings) map[metadata.TopicID]int {
	available := len(availableBrokers(image))
	factors := map[metadata.TopicID]int{}
	for _, topic := range topicsWithTargetFactor(image) {
		wanted, fewest, most := 0, math.MaxInt, 0
		for partition, target := range targetFactors(image, settings, topic, available) {
			have := len(partition.TargetReplicas())
			wanted, fewest, most = max(wanted, target), min(fewest, have), max(most, have)
		}
		if fewest < wanted {
			factors[topic.ID] = max(wanted, most)
		}
	}
	return factors
}

// CountBelowTargetFactor counts the partitions to which the controller is adding replicas of its
// own accord, or is about to.
func CountBelowTargetFactor(image *metadata.Image, settings *config.Settings) (count int) {
	available := len(availableBrokers(image))
	for _, topic := range topicsWithTargetFactor(image) {
		for partition, target := range targetFactors(image, settings, topic, available) {
			if len(partition.OriginalReplicas()) < target {
				count++
			}
		}
	}
	return count
}

// lowestFactor returns the fewest replicas that decommissioning brokers may leave a partition with.
// Only internal topics, and topics that grew automatically, shrink with the cluster.
func lowestFactor(image *metadata.Image, topic *metadata.Topic, partition *metadata.Partition) int {
	factor := len(partition.TargetReplicas())
	switch {
	case internaltopic.IsAt(topic.Name, image.Cluster().Level):
		return 1
	case topic.InitialReplicationFactor > 0:
		return min(factor, int(topic.InitialReplicationFactor))
	}
	return factor
}

// pinReplicationFactor stops a topic from growing and shrinking with the cluster, because the
// operator has chosen its replication factor.
func pinReplicationFactor(d *Draft, id metadata.TopicID) {
	if topic := *d.image.Topic(id); topic.InitialReplicationFactor > 0 {
		topic.InitialReplicationFactor = 0
		d.write(metadata.Record{Topic: &topic})
	}
}
