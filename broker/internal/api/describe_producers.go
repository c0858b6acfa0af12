package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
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
	producers, err := s.localProducers(ctx, partition)
	if err != nil {
		result.ErrorCode, result.ErrorMessage = kafkaerr.Code(err), kafkaerr.Message(err)
		return result
	}
	for _, p := range producers {
		result.ActiveProducers = append(result.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.CurrentTxnFirstOffset,
		})
	}
	return result
}

// localProducers answers for a follower too: kafka-transactions searches all of one broker's replicas.
func (s *session) localProducers(ctx context.Context, partition namedPartition) ([]storage.ProducerState, error) {
	if err := s.authorize(opRead, auth.Topic(partition.topic)); err != nil {
		return nil, err
	}
	topic := s.Node.Image().TopicNamed(partition.topic)
	if topic == nil {
		return nil, unknownTopic(partition.topic)
	}
	return s.Replicas.Producers(ctx, metadata.PartitionKey{Topic: topic.ID, Index: partition.index})
}
