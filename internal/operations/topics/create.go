package topics

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/settings"
)

// ClusterDefault stands for the cluster's default number of partitions or replicas.
const ClusterDefault = -1

// CreateRequest describes a new topic.
type CreateRequest struct {
	Name              string
	Partitions        int32
	ReplicationFactor int16
	// Assignment, unless it is nil, has the brokers of each partition, and takes the place of the two counts.
	Assignment [][]int32
	// Settings may be in human units.
	Settings map[string]string
	// DryRun checks the topic, but does not create it.
	DryRun bool
}

// Create creates a topic. The counts in the result are -1 if the caller may not read the topic's settings.
func Create(ctx context.Context, c *operations.Cluster, r CreateRequest) (Summary, error) {
	created, err := create(ctx, c, r)
	if err != nil {
		return Summary{}, fmt.Errorf("cannot create topic %.300q: %w", r.Name, err)
	}
	summary := Summary{Name: r.Name, PartitionCount: int(created.NumPartitions), ReplicationFactor: int(created.ReplicationFactor)}
	if !r.DryRun {
		summary.ID = idText(created.TopicID)
	}
	return summary, nil
}

func create(ctx context.Context, c *operations.Cluster, r CreateRequest) (created kmsg.CreateTopicsResponseTopic, _ error) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: r.Name, NumPartitions: r.Partitions, ReplicationFactor: r.ReplicationFactor}
	for partition, replicas := range r.Assignment {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(partition), Replicas: replicas})
	}
	for _, name := range slices.Sorted(maps.Keys(r.Settings)) {
		value, err := settings.Exact(name, r.Settings[name])
		if err != nil {
			return created, err
		}
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, ValidateOnly: r.DryRun, TimeoutMillis: c.BrokerWaitMillis()}
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return created, err
	}
	if len(response.Topics) != 1 {
		return created, fmt.Errorf("the broker's answer is about %d topics", len(response.Topics))
	}
	created = response.Topics[0]
	return created, operations.ResponseError(created.ErrorCode, created.ErrorMessage)
}

// AddPartitions raises a topic's number of partitions to total.
func AddPartitions(ctx context.Context, c *operations.Cluster, topic Found, total int32, dryRun bool) (Summary, error) {
	request := kmsg.CreatePartitionsRequest{
		Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic.Name, Count: total}}, ValidateOnly: dryRun, TimeoutMillis: c.BrokerWaitMillis(),
	}
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err == nil {
		for _, result := range response.Topics {
			err = cmp.Or(err, operations.ResponseError(result.ErrorCode, result.ErrorMessage))
		}
	}
	if err != nil {
		return Summary{}, fmt.Errorf("cannot add partitions to topic %q: %w", topic.Name, err)
	}
	topic.PartitionCount = int(total)
	return topic.Summary, nil
}
