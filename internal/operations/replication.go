package operations

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
)

// Replication returns the replication factors and the reassignments of topics. The Metadata response
// cannot tell them, because it lists the original and the target replicas of a reassignment together.
func (c *Cluster) Replication(ctx context.Context, topics kadm.TopicDetails) (admin.Replication, error) {
	var query admin.ReplicationQuery
	if len(topics) == 1 {
		query.Topic = topics.Names()[0]
	}
	replication, err := c.Ikada.Replication(ctx, query)
	if admin.IsUnsupported(err) {
		replication, err = c.kafkaReplication(ctx, topics)
	}
	if err != nil {
		return replication, fmt.Errorf("cannot tell which partitions are moving: %w", err)
	}
	return replication, nil
}

// kafkaReplication is for a broker without Ikada's request. Kafka's own takes the right to describe
// the cluster, and a user without it is shown the replicas as the metadata has them.
func (c *Cluster) kafkaReplication(ctx context.Context, topics kadm.TopicDetails) (admin.Replication, error) {
	replication := admin.Replication{Factors: map[string]int{}}
	listed, err := c.Admin.ListPartitionReassignments(ctx, topics.TopicsSet())
	if errors.Is(err, kerr.ClusterAuthorizationFailed) {
		return replication, nil
	}
	for _, p := range listed.Sorted() {
		without := func(ids []int32) []int32 {
			return slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return slices.Contains(ids, id) })
		}
		move := admin.Reassignment{Topic: p.Topic, Partition: p.Partition, From: without(p.AddingReplicas), To: without(p.RemovingReplicas)}
		if replication.Reassigning = append(replication.Reassigning, move); p.Partition == 0 {
			replication.Factors[p.Topic] = len(move.To)
		}
	}
	return replication, err
}
