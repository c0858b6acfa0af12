package api

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// findLeader returns a partition if this broker leads it in leaderEpoch. The epoch -1 matches any.
func findLeader(
	ctx context.Context, replicas *replication.ReplicaManager, image *metadata.Image, topicName string, partition, leaderEpoch int32,
) (*replication.Leader, error) {
	topic := image.TopicNamed(topicName)
	if topic == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	return replicas.Leader(ctx, metadata.TopicIDPartition{Topic: topic.ID, Partition: partition}, leaderEpoch)
}

// These are the first versions whose responses can carry a leaderHint.
const firstProduceWithHints, firstFetchWithHints = 10, 16

// leaderHint names a partition's current leader, so that a client that has asked the wrong broker can
// retry without fetching metadata first (KIP-951).
type leaderHint struct {
	broker kmsg.FetchResponseBroker
	epoch  int32
}

// hintLeader returns nil unless err says that the caller's idea of the leader is out of date, and the
// broker self knows better.
func hintLeader(c *caller, image *metadata.Image, self int32, err error, topic *metadata.Topic, index int32) *leaderHint {
	notLeader := errors.Is(err, kerr.NotLeaderForPartition)
	if topic == nil || !notLeader && !errors.Is(err, kerr.FencedLeaderEpoch) {
		return nil
	}
	partition := image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: index})
	if partition == nil || notLeader && partition.Leader == self {
		return nil
	}
	leader := image.Broker(partition.Leader)
	at, reachable := c.endpoint(leader)
	if !reachable {
		return nil
	}
	return &leaderHint{
		broker: kmsg.FetchResponseBroker{NodeID: leader.ID, Host: at.Host, Port: at.Port, Rack: nullable(leader.Rack)},
		epoch:  partition.LeaderEpoch,
	}
}

// addTo adds the leader to a response's list of brokers, unless it is there already.
func (h *leaderHint) addTo(brokers []kmsg.FetchResponseBroker) []kmsg.FetchResponseBroker {
	if slices.ContainsFunc(brokers, func(b kmsg.FetchResponseBroker) bool { return b.NodeID == h.broker.NodeID }) {
		return brokers
	}
	return append(brokers, h.broker)
}
