package controller

import (
	"math"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// defaultFactor is the replication factor of a topic for which nobody chooses one. In a smaller
// cluster the topic starts with fewer replicas and, from version.LevelAutoReplicationFactor on, gains the rest later.
const defaultFactor = 3

// wantedReplicationFactors names the topics that have fewer replicas than they could and should: those whose
// factor follows the size of the cluster, and those that lost a replica with a removed broker.
func wantedReplicationFactors(d *Draft, settings *config.Settings) map[metadata.TopicID]int {
	open := len(filter(NonDrainingBrokers(d.image), d.IsLive))
	factors := map[metadata.TopicID]int{}
	for topic := range d.image.Topics() {
		should, fewest, most := automaticFactor(settings, topic), math.MaxInt, 0
		for partition := range d.image.PartitionsOf(topic.ID) {
			have := len(partition.TargetReplicas())
			should, fewest, most = max(should, int(partition.TargetReplicationFactor)), min(fewest, have), max(most, have)
		}
		if wanted := min(should, open); fewest < wanted {
			factors[topic.ID] = max(wanted, most)
		}
	}
	return factors
}

// automaticFactor is the replication factor that a topic grows to by itself, or 0.
func automaticFactor(settings *config.Settings, topic *metadata.Topic) int {
	if internal := internaltopic.Named(topic.Name); internal != nil {
		return int(internal.ReplicationFactor.Get(settings))
	}
	if topic.InitialReplicationFactor > 0 {
		return defaultFactor
	}
	return 0
}

// lowestFactor is how far a partition shrinks by itself when brokers are decommissioned.
func lowestFactor(topic *metadata.Topic, partition *metadata.Partition) int {
	factor := len(partition.TargetReplicas())
	switch {
	case internaltopic.Is(topic.Name):
		return 1
	case topic.InitialReplicationFactor > 0:
		return min(factor, int(topic.InitialReplicationFactor))
	}
	return factor
}

// pinReplicationFactor ends a topic's growth, since the operator has chosen its replication factor.
func pinReplicationFactor(d *Draft, id metadata.TopicID) {
	if topic := *d.image.Topic(id); topic.InitialReplicationFactor > 0 {
		topic.InitialReplicationFactor = 0
		d.write(metadata.Record{Topic: &topic})
	}
}

// CountBelowTargetFactor counts the partitions that lack replicas which the cluster has brokers for, and is
// therefore adding.
func CountBelowTargetFactor(image *metadata.Image, settings *config.Settings) (count int) {
	open := len(filter(NonDrainingBrokers(image), (&Draft{image: image}).IsLive))
	for topic := range image.Topics() {
		should := automaticFactor(settings, topic)
		for partition := range image.PartitionsOf(topic.ID) {
			if len(partition.OriginalReplicas()) < min(open, max(should, int(partition.TargetReplicationFactor))) {
				count++
			}
		}
	}
	return count
}
