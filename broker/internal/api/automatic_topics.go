package api

import (
	"context"
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// automaticTopic describes a topic that is created because something asks for it.
func (s *Service) automaticTopic(image *metadata.Image, name string) controller.NewTopic {
	settings := s.settings()
	// An internal topic has no more replicas than there are brokers, so that a small cluster works.
	internal := func(partitions, replicas config.Key[int32], segmentBytes config.Key[int64]) controller.NewTopic {
		brokers := int32(len(controller.NonDrainingBrokers(image)))
		return controller.NewTopic{
			Name: name, Partitions: partitions.Get(settings), ReplicationFactor: int16(min(replicas.Get(settings), brokers)),
			Configs: map[string]string{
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

// createMissing creates topics before the reply, since some clients give up on being told that
// a topic is unknown. It returns what to say of those that are still missing.
func (s *Service) createMissing(ctx context.Context, names []string) map[string]error {
	image := s.Node.Image()
	var missing []controller.NewTopic
	for _, name := range names {
		if image.TopicNamed(name) == nil && controller.CheckTopicName(name) == nil {
			missing = append(missing, s.automaticTopic(image, name))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, controllerWait)
	defer cancel()
	results, err := s.Node.Controller().CreateTopics(ctx, missing, false)
	itemErrors := map[string]error{}
	for i, topic := range missing {
		itemErrors[topic.Name] = kerr.LeaderNotAvailable
		if err == nil && results[i].Refusal != nil && !errors.Is(results[i].Refusal, kerr.TopicAlreadyExists) {
			itemErrors[topic.Name] = results[i].Refusal
		}
	}
	return itemErrors
}
