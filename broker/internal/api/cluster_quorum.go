package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// metadataTopic is the name under which Kafka's tools ask about the metadata quorum.
const metadataTopic = "__cluster_metadata"

// describeQuorum describes the Raft quorum in KRaft's terms (KIP-595). The offsets that it gives are the Raft
// indexes of the last changes to the metadata.
func (h *clusterHandler) describeQuorum(ctx context.Context, c *caller, request *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	if err := c.authorize(opDescribe, auth.Cluster); err != nil {
		return &kmsg.DescribeQuorumResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	response := kmsg.NewPtrDescribeQuorumResponse()
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	quorum, err := h.controller.DescribeQuorum(ctx)
	if err != nil {
		response.ErrorCode, response.ErrorMessage = kafkaerr.Code(err), kafkaerr.Message(err)
		return response
	}
	for topic := range distinct(request.Topics, func(t kmsg.DescribeQuorumRequestTopic) string { return t.Topic }) {
		result := kmsg.DescribeQuorumResponseTopic{Topic: topic.Topic}
		for p := range distinct(topic.Partitions, func(p kmsg.DescribeQuorumRequestTopicPartition) int32 { return p.Partition }) {
			unknown := kafkaerr.New(kerr.UnknownTopicOrPartition, "only partition 0 of %s has a quorum", metadataTopic)
			partition := kmsg.DescribeQuorumResponseTopicPartition{Partition: p.Partition, ErrorCode: unknown.Code, ErrorMessage: kafkaerr.Message(unknown)}
			if topic.Topic == metadataTopic && p.Partition == 0 {
				partition = quorumPartition(quorum, time.Now())
				response.Nodes = h.voterNodes(quorum)
			}
			result.Partitions = append(result.Partitions, partition)
		}
		response.Topics = append(response.Topics, result)
	}
	return response
}

func quorumPartition(quorum client.Quorum, now time.Time) kmsg.DescribeQuorumResponseTopicPartition {
	partition := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: quorum.Leader, LeaderEpoch: int32(quorum.Term), HighWatermark: int64(quorum.Version)}
	for _, member := range quorum.Members {
		state := kmsg.DescribeQuorumResponseTopicPartitionReplicaState{ReplicaID: member.Broker, LogEndOffset: -1, LastFetchTimestamp: -1, LastCaughtUpTimestamp: -1}
		if member.Heard {
			state.LogEndOffset, state.LastFetchTimestamp = int64(member.Version), now.Add(-member.SinceHeartbeat).UnixMilli()
		}
		if member.Version == quorum.Version {
			state.LastCaughtUpTimestamp = state.LastFetchTimestamp
		}
		if member.Voter {
			partition.CurrentVoters = append(partition.CurrentVoters, state)
		} else {
			partition.Observers = append(partition.Observers, state)
		}
	}
	return partition
}

// voterNodes lists the voters with their client listeners, because Ikada has no controller listeners.
func (h *clusterHandler) voterNodes(quorum client.Quorum) (nodes []kmsg.DescribeQuorumResponseNode) {
	for _, member := range quorum.Members {
		broker := h.image().Broker(member.Broker)
		if !member.Voter || broker == nil {
			continue
		}
		node := kmsg.DescribeQuorumResponseNode{NodeID: broker.ID}
		for _, at := range broker.Endpoints {
			node.Listeners = append(node.Listeners, kmsg.DescribeQuorumResponseNodeListener{Name: at.Listener, Host: at.Host, Port: uint16(at.Port)})
		}
		nodes = append(nodes, node)
	}
	return nodes
}
