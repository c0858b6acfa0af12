package api

import (
	"strconv"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// automaticTopic describes a topic that is created because something asks for it.
func (s *Service) automaticTopic(image *metadata.Image, name string) controller.NewTopic {
	settings := s.settings()
	// An internal topic has no more replicas than there are brokers, so that a small cluster works.
	internal := func(partitions, replicas config.Key[int32], segmentBytes config.Key[int64]) controller.NewTopic {
		brokers := int32(len(controller.Staying(image)))
		return controller.NewTopic{
			Name: name, Partitions: partitions.Get(settings), ReplicationFactor: int16(min(replicas.Get(settings), brokers)),
			Configs: map[string]string{
				"cleanup.policy":   "compact",
				"compression.type": "producer",
				"segment.bytes":    strconv.FormatInt(segmentBytes.Get(settings), 10),
			},
		}
	}
	switch name {
	case metadata.OffsetsTopic:
		return internal(config.OffsetsTopicPartitions, config.OffsetsTopicReplicationFactor, config.OffsetsTopicSegmentBytes)
	case metadata.TransactionsTopic:
		topic := internal(config.TransactionsTopicPartitions, config.TransactionsTopicReplicationFactor, config.TransactionsTopicSegmentBytes)
		topic.Configs["flush.messages"], topic.Configs["unclean.leader.election.enable"] = "1", "false"
		if minISR := config.TransactionsTopicMinISR.Get(settings); minISR > 0 {
			topic.Configs["min.insync.replicas"] = strconv.Itoa(int(minISR))
		}
		return topic
	default:
		return controller.NewTopic{Name: name, Partitions: -1, ReplicationFactor: -1}
	}
}
