package api

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
)

const firstProduceWithHints, firstFetchWithHints = 10, 16

// leaderHint names a partition's leader, so that a refused client need not ask for metadata first.
type leaderHint struct {
	broker kmsg.FetchResponseBroker
	epoch  int32
}

// hintLeader returns nil unless err says that the client's idea of the leader is stale, and this
// broker has a better one.
func (s *connection) hintLeader(err error, topic *metadata.Topic, index int32) *leaderHint {
	moved := errors.Is(err, kerr.NotLeaderForPartition)
	if topic == nil || !moved && !errors.Is(err, kerr.FencedLeaderEpoch) {
		return nil
	}
	image := s.Node.Image()
	partition := image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: index})
	if partition == nil || moved && partition.Leader == s.Self.ID {
		return nil
	}
	leader := image.Broker(partition.Leader)
	at, reachable := s.endpoint(leader)
	if !reachable {
		return nil
	}
	return &leaderHint{
		broker: kmsg.FetchResponseBroker{NodeID: leader.ID, Host: at.Host, Port: at.Port, Rack: nullable(leader.Rack)},
		epoch:  partition.LeaderEpoch,
	}
}

// addTo lists the leader among a response's brokers, once.
func (h *leaderHint) addTo(brokers []kmsg.FetchResponseBroker) []kmsg.FetchResponseBroker {
	if slices.ContainsFunc(brokers, func(b kmsg.FetchResponseBroker) bool { return b.NodeID == h.broker.NodeID }) {
		return brokers
	}
	return append(brokers, h.broker)
}
