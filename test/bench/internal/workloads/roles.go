package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// choose returns a broker in that role, which must lead some partition of the trial's topics.
func (t *Trial) choose(ctx context.Context, r role) (*harness.Broker, error) {
	quorum, err := t.describeQuorum(ctx)
	if err != nil {
		return nil, err
	}
	id := quorum.LeaderID
	if r != controller {
		id = id%int32(len(t.Cluster.Brokers())) + 1
	}
	partitions, err := t.describePartitions(ctx)
	if err == nil && !slices.ContainsFunc(partitions, func(p kadm.PartitionDetail) bool { return p.Leader == id }) {
		err = fmt.Errorf("broker %d leads no partition", id)
	}
	return t.Cluster.Broker(id), err
}

// describeQuorum waits for a controller. Kafka's Metadata response would name any broker as one.
func (t *Trial) describeQuorum(ctx context.Context) (quorum kmsg.DescribeQuorumResponseTopicPartition, err error) {
	client, err := t.client(promptRetries...)
	if err != nil {
		return quorum, err
	}
	defer client.Close()
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	err = load.Retry(ctx, func() error {
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return fmt.Errorf("the quorum is not described: error code %d", response.ErrorCode)
		}
		if quorum = response.Topics[0].Partitions[0]; quorum.LeaderID < 1 {
			return errors.New("there is no controller")
		}
		return kerr.ErrorForCode(quorum.ErrorCode)
	})
	return quorum, err
}

// describePartitions returns those of the trial's topics.
func (t *Trial) describePartitions(ctx context.Context) (partitions []kadm.PartitionDetail, err error) {
	admin, err := t.admin(promptRetries...)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	topics, err := admin.ListTopics(ctx, t.topics...)
	topics.EachPartition(func(p kadm.PartitionDetail) { partitions = append(partitions, p) })
	return partitions, errors.Join(err, topics.Error())
}

// awaitInSync waits until every replica of the trial's topics is in sync.
func (t *Trial) awaitInSync(ctx context.Context) error {
	return t.awaitEachPartition(ctx, "in sync", func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) == len(p.Replicas) })
}

// awaitPreferredLeaders waits until each partition of the trial's topics is in sync, and led by its first replica.
func (t *Trial) awaitPreferredLeaders(ctx context.Context) error {
	return t.awaitEachPartition(ctx, "in sync and led by its preferred replica", func(p kmsg.MetadataResponseTopicPartition) bool {
		return len(p.ISR) == len(p.Replicas) && p.Leader == p.Replicas[0]
	})
}

// awaitEachPartition asks about one topic at a time, so that asking costs little however many there are.
func (t *Trial) awaitEachPartition(ctx context.Context, state string, holds func(kmsg.MetadataResponseTopicPartition) bool) error {
	client, err := t.client(promptRetries...)
	if err != nil {
		return err
	}
	defer client.Close()
	for _, topic := range t.topics {
		err := load.Retry(ctx, func() error {
			response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(ctx, client)
			if err != nil {
				return err
			}
			for _, p := range response.Topics[0].Partitions {
				if !holds(p) {
					return fmt.Errorf("partition %d of %s is not %s: it has the leader %d and the ISR %v", p.Partition, topic, state, p.Leader, p.ISR)
				}
			}
			return kerr.ErrorForCode(response.Topics[0].ErrorCode)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
