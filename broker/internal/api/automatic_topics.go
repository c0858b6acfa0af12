package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// automaticTopic describes a topic that is created because something asks for it.
func (s *Service) automaticTopic(image *metadata.Image, name string) controller.NewTopic {
	internal := internaltopic.Named(name)
	if internal == nil {
		return controller.NewTopic{Name: name, Partitions: -1, ReplicationFactor: -1}
	}
	// An internal topic has no more replicas than there are brokers, so that a small cluster works.
	settings, brokers := s.settings(), int32(len(controller.NonDrainingBrokers(image)))
	return controller.NewTopic{
		Name: name, Partitions: internal.Partitions.Get(settings), Configs: internal.Configs(settings),
		ReplicationFactor: int16(min(internal.ReplicationFactor.Get(settings), brokers)),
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
