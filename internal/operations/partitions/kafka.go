package partitions

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// fromMetadata is for Apache Kafka and for earlier releases, which lack Ikada's request. It cannot tell
// the minimum ISR size, or which brokers are silent.
func fromMetadata(ctx context.Context, c *operations.Cluster, names []string) (described admin.Partitions, err error) {
	topics, err := c.TopicDetails(ctx, names...)
	if err != nil {
		return described, err
	}
	for name, topic := range topics {
		if topic.Err != nil {
			delete(topics, name)
		}
	}
	if len(topics) == 0 {
		return described, nil
	}
	replication, err := c.Replication(ctx, topics)
	moving := map[operations.Partition]admin.Reassignment{}
	for _, m := range replication.Reassigning {
		moving[operations.Partition{Topic: m.Topic, Index: m.Partition}] = m
	}
	for _, topic := range topics.Sorted() {
		var partitions []admin.Partition
		for _, p := range topic.Partitions.Sorted() {
			m := moving[operations.Partition{Topic: p.Topic, Index: p.Partition}]
			partitions = append(partitions, admin.Partition{Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR, Offline: p.OfflineReplicas, From: m.From, To: m.To})
		}
		described.Topics = append(described.Topics, admin.TopicPartitions{Name: topic.Topic, Partitions: partitions})
	}
	return described, err
}

// addSizes asks each broker with Kafka's request, which needs the right to describe the cluster. Its error is a warning.
func addSizes(ctx context.Context, c *operations.Cluster, described admin.Partitions) error {
	if len(described.Topics) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.StepTimeout())
	defer cancel()
	dirs, err := c.Admin.DescribeAllLogDirs(ctx, nil)
	byTopic := map[string][]admin.Partition{}
	for _, topic := range described.Topics {
		byTopic[topic.Name] = topic.Partitions
		for i, p := range topic.Partitions {
			topic.Partitions[i].Bytes = slices.Repeat([]int64{admin.Unknown}, len(p.Replicas))
		}
	}
	for broker, own := range dirs {
		own.EachPartition(func(log kadm.DescribedLogDirPartition) {
			if topic := byTopic[log.Topic]; !log.IsFuture && log.Partition >= 0 && int(log.Partition) < len(topic) {
				if i := slices.Index(topic[log.Partition].Replicas, broker); i >= 0 {
					topic[log.Partition].Bytes[i] = log.Size
				}
			}
		})
	}
	if err != nil {
		return fmt.Errorf("some sizes are unknown: %w", err)
	}
	return nil
}
