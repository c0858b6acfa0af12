package operations

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Topic looks a topic up without creating it. The error for a missing one suggests a near name.
func (c *Cluster) Topic(ctx context.Context, name string) (kadm.TopicDetail, error) {
	topics, err := c.Admin.ListTopicsWithInternal(ctx, name)
	if err != nil {
		return kadm.TopicDetail{}, err
	}
	topic := topics[name]
	if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) || errors.Is(topic.Err, kerr.InvalidTopicException) {
		return topic, c.Missing(ctx, Topics, name)
	}
	if topic.Err != nil {
		return topic, fmt.Errorf("topic %q: %w", name, topic.Err)
	}
	return topic, nil
}

// TopicConfigs returns every setting in force for a topic.
func (c *Cluster) TopicConfigs(ctx context.Context, name string) ([]kadm.Config, error) {
	resources, err := c.Admin.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("cannot get the settings of topic %q: %w", name, err)
	}
	topic, err := resources.On(name, func(topic *kadm.ResourceConfig) error { return BrokerError(topic.Err, topic.ErrMessage) })
	return topic.Configs, err
}

// Partitions returns the chosen partitions of topic in order, or all if none is chosen.
func Partitions(topic kadm.TopicDetail, chosen []int32) ([]int32, error) {
	for _, partition := range chosen {
		if _, exists := topic.Partitions[partition]; !exists {
			return nil, Invalid("topic %q has no partition %d, only 0 to %d", topic.Topic, partition, len(topic.Partitions)-1)
		}
	}
	if len(chosen) == 0 {
		chosen = topic.Partitions.Numbers()
	}
	return slices.Compact(slices.Sorted(slices.Values(chosen))), nil
}
