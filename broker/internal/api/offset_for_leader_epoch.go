package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/replication"
)

func (s *connection) offsetForLeaderEpoch(ctx context.Context, request *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, topic := range request.Topics {
		results := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			result := kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: partition.Partition}
			var leader *replication.Leader
			err := s.authorizeEither(opClusterAction, opDescribe, auth.Topic(topic.Topic))
			if err == nil {
				leader, err = s.leader(ctx, topic.Topic, partition.Partition, partition.CurrentLeaderEpoch)
			}
			if err == nil {
				result.LeaderEpoch, result.EndOffset, err = leader.EndOfEpoch(partition.LeaderEpoch)
			}
			if err != nil {
				result.ErrorCode, result.LeaderEpoch, result.EndOffset = kafkaerr.Code(err), -1, -1
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}
