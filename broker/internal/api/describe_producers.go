package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/refusal"
)

func (s *session) describeProducers(ctx context.Context, request *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	response := kmsg.NewPtrDescribeProducersResponse()
	described := map[namedPartition]bool{} // a small request must not ask for a huge response
	for _, topic := range request.Topics {
		results := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			if p := (namedPartition{topic.Topic, index}); !described[p] {
				described[p] = true
				results.Partitions = append(results.Partitions, s.producersOf(ctx, p))
			}
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func (s *session) producersOf(ctx context.Context, partition namedPartition) kmsg.DescribeProducersResponseTopicPartition {
	result := kmsg.DescribeProducersResponseTopicPartition{Partition: partition.index}
	leader, err := s.leader(ctx, partition.topic, partition.index, -1)
	if s.Node.Image().TopicNamed(partition.topic) == nil {
		err = unknownTopic(partition.topic)
	}
	if err != nil {
		result.ErrorCode, result.ErrorMessage = refusal.Code(err), refusal.Message(err)
		return result
	}
	for _, p := range leader.Producers() {
		result.ActiveProducers = append(result.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.OpenSince,
		})
	}
	return result
}
