package api

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// These are the first versions whose clients understand THROTTLING_QUOTA_EXCEEDED (KIP-599).
const firstStrictCreateTopics, firstStrictCreatePartitions, firstStrictDeleteTopics = 6, 3, 5

// mutator creates and deletes partitions through the controller, within a caller's controller_mutation_rate.
type mutator struct {
	caller     *caller
	controller *client.Client
	limit      quota.Limit
	// strict refuses the topics that find the quota used up. Otherwise they pass, and the caller waits afterwards.
	strict bool
	// automatic leaves the connection unthrottled, since it carries records or heartbeats too.
	automatic bool
}

func (c *caller) mutator(controller *client.Client, strict bool) mutator {
	return mutator{caller: c, controller: controller, limit: c.quotaLimit(c.access.image(), quota.Mutation), strict: strict}
}

// automaticMutator is for the topics that come into being when a client asks for them, and asks again until they exist.
func (c *caller) automaticMutator(controller *client.Client) mutator {
	m := c.mutator(controller, true)
	m.automatic = true
	return m
}

func refusalOfTopic(result *decide.TopicResult) **kafkaerr.Error { return &result.Refusal }

func isThrottled(refusal *kafkaerr.Error) bool {
	return refusal != nil && refusal.Code == kerr.ThrottlingQuotaExceeded.Code
}

func (m mutator) CreateTopics(ctx context.Context, topics []decide.NewTopic, validateOnly bool) ([]decide.TopicResult, error) {
	partitions := func(topic decide.NewTopic) int {
		switch {
		case validateOnly || m.caller.access.image().TopicNamed(topic.Name) != nil:
			return 0
		case len(topic.Assignment) > 0:
			return len(topic.Assignment)
		case topic.Partitions == -1:
			return int(config.NumPartitions.Get(m.caller.access.settings()))
		}
		return int(topic.Partitions)
	}
	return mutate(m, topics, partitions, refusalOfTopic, func(topics []decide.NewTopic) ([]decide.TopicResult, error) {
		return m.controller.CreateTopics(ctx, topics, validateOnly)
	})
}

func (m mutator) CreatePartitions(ctx context.Context, topics []decide.NewPartitions, validateOnly bool) ([]*kafkaerr.Error, error) {
	partitions := func(increase decide.NewPartitions) int {
		if topic := m.caller.access.image().TopicNamed(increase.Topic); topic != nil && !validateOnly {
			return int(increase.Count) - int(topic.PartitionCount)
		}
		return 0
	}
	itself := func(result **kafkaerr.Error) **kafkaerr.Error { return result }
	return mutate(m, topics, partitions, itself, func(topics []decide.NewPartitions) ([]*kafkaerr.Error, error) {
		return m.controller.CreatePartitions(ctx, topics, validateOnly)
	})
}

func (m mutator) DeleteTopics(ctx context.Context, topics []decide.TopicRef) ([]decide.TopicResult, error) {
	image := m.caller.access.image()
	find := func(ref decide.TopicRef) *metadata.Topic {
		return cmp.Or(image.TopicNamed(ref.Name), image.Topic(ref.ID), new(metadata.Topic))
	}
	partitions := func(ref decide.TopicRef) int { return int(find(ref).PartitionCount) }
	results, err := mutate(m, topics, partitions, refusalOfTopic, func(topics []decide.TopicRef) ([]decide.TopicResult, error) {
		return m.controller.DeleteTopics(ctx, topics)
	})
	for i, result := range results {
		if isThrottled(result.Refusal) { // The response names such a topic in both ways.
			results[i].Name, results[i].ID = find(topics[i]).Name, find(topics[i]).ID
		}
	}
	return results, err
}

// mutate runs the topics that the quota admits, and returns a result for every topic. Each is charged before the
// controller is asked, so that concurrent requests cannot all slip through, and refunded if it is refused.
func mutate[Topic, Result any](
	m mutator, topics []Topic, partitions func(Topic) int, refusal func(*Result) **kafkaerr.Error, run func([]Topic) ([]Result, error),
) ([]Result, error) {
	if m.limit.Rate == 0 {
		return run(topics)
	}
	quotas, results := m.caller.throttling.quotas, make([]Result, len(topics))
	var admitted []Topic
	var positions, charges []int
	mustWait := !m.strict
	for i, topic := range topics {
		charge := max(partitions(topic), 0)
		if !m.strict {
			quotas.Record(m.limit, charge, time.Now())
		} else if wait, ok := quotas.Admit(m.limit, charge, 0, time.Now()); !ok && charge > 0 {
			mustWait, *refusal(&results[i]) = true, kafkaerr.New(kerr.ThrottlingQuotaExceeded,
				"the quota of %v partitions a second (controller_mutation_rate) is used up; try again in %v", m.limit.Rate, wait)
			continue
		}
		admitted, positions, charges = append(admitted, topic), append(positions, i), append(charges, charge)
	}
	if len(admitted) > 0 {
		decided, err := run(admitted)
		if err != nil { // The charges stay, because the request may have taken effect.
			return nil, err
		}
		for i := range decided {
			if results[positions[i]] = decided[i]; *refusal(&decided[i]) != nil {
				quotas.Record(m.limit, -charges[i], time.Now())
			}
		}
	}
	if mustWait && !m.automatic {
		wait, _ := quotas.Admit(m.limit, 0, 0, time.Now())
		m.caller.throttle(quota.Mutation, wait)
	}
	return results, nil
}
