package operations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TopicDetails describes the named topics, or all if none is named, with the caller's rights on each. It creates none.
// Unlike the requests of Admin, it asks AnyBroker, and never answers from a cache.
func (c *Cluster) TopicDetails(ctx context.Context, names ...string) (kadm.TopicDetails, error) {
	request := kmsg.MetadataRequest{IncludeTopicAuthorizedOperations: true}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return nil, err
	}
	topics := make(kadm.TopicDetails, len(response.Topics))
	for _, t := range response.Topics {
		topic := kadm.TopicDetail{
			Topic: *cmp.Or(t.Topic, new("")), ID: t.TopicID, IsInternal: t.IsInternal, Err: kerr.ErrorForCode(t.ErrorCode),
			Partitions: make(kadm.PartitionDetails, len(t.Partitions)), AuthorizedOperations: kadm.DecodeACLOperations(t.AuthorizedOperations),
		}
		for _, p := range t.Partitions {
			topic.Partitions[p.Partition] = kadm.PartitionDetail{
				Topic: topic.Topic, Partition: p.Partition, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch,
				Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: p.OfflineReplicas, Err: kerr.ErrorForCode(p.ErrorCode),
			}
		}
		topics[topic.Topic] = topic
	}
	return topics, nil
}

// Topic looks a topic up without creating it. The error for a missing one suggests a near name.
func (c *Cluster) Topic(ctx context.Context, name string) (kadm.TopicDetail, error) {
	topics, err := c.TopicDetails(ctx, name)
	if err != nil {
		return kadm.TopicDetail{}, err
	}
	topic, listed := topics[name]
	if !listed || errors.Is(topic.Err, kerr.UnknownTopicOrPartition) || errors.Is(topic.Err, kerr.InvalidTopicException) {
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
