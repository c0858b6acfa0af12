package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// autoTopicCreator creates the topics that come into being when a client first asks for them: the
// internal ones, and any under auto.create.topics.enable.
type autoTopicCreator struct {
	image      func() *metadata.Image
	settings   func() *config.Settings
	controller *client.Client
}

// automaticTopic returns the partitions, replication factor and configs with which a topic is created.
func (h *autoTopicCreator) automaticTopic(image *metadata.Image, name string) decide.NewTopic {
	internal := internaltopic.Named(name)
	if internal == nil {
		return decide.NewTopic{Name: name, Partitions: -1, ReplicationFactor: -1}
	}
	// An internal topic has no more replicas than there are brokers, so that a small cluster works.
	settings, brokers := h.settings(), int32(len(decide.NonDrainingBrokers(image)))
	return decide.NewTopic{
		Name: name, Partitions: internal.Partitions.Get(settings), Configs: internal.Configs(settings),
		ReplicationFactor: int16(min(internal.ReplicationFactor.Get(settings), brokers)),
	}
}

// CreateInternalTopic creates an internal topic, unless it exists.
func (s *Service) CreateInternalTopic(ctx context.Context, name string) error {
	failures := s.autoTopics.createMissing(ctx, []string{name})
	if s.autoTopics.image().TopicNamed(name) != nil {
		return nil
	}
	return failures[name]
}

// createAuditTopic creates the audit topic for a client that has asked for it. If that fails, the topic stays unknown, and
// the client asks again.
func (h *autoTopicCreator) createAuditTopic(ctx context.Context) {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	_ = h.controller.CreateAuditTopic(ctx)
}

// createMissing creates those of the topics that do not exist. It waits for the controller, because some
// clients give up when they are told that a topic is unknown. It returns the error to report for each topic,
// should that still be missing afterwards.
func (h *autoTopicCreator) createMissing(ctx context.Context, names []string) map[string]error {
	return h.createMissingThrough(ctx, h.controller.CreateTopics, names)
}

// createMissingThrough is createMissing with the function that asks the controller.
func (h *autoTopicCreator) createMissingThrough(
	ctx context.Context, create func(context.Context, []decide.NewTopic, bool) ([]decide.TopicResult, error), names []string,
) map[string]error {
	image := h.image()
	var missing []decide.NewTopic
	for _, name := range names {
		if image.TopicNamed(name) == nil && decide.CheckTopicName(name) == nil {
			missing = append(missing, h.automaticTopic(image, name))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	results, err := create(ctx, missing, false)
	itemErrors := map[string]error{}
	for i, topic := range missing {
		itemErrors[topic.Name] = kerr.LeaderNotAvailable
		if err == nil && results[i].Refusal != nil && !errors.Is(results[i].Refusal, kerr.TopicAlreadyExists) && !isThrottled(results[i].Refusal) {
			itemErrors[topic.Name] = results[i].Refusal
		}
	}
	return itemErrors
}
