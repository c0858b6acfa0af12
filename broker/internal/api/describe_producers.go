package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

func (s *connection) describeProducers(ctx context.Context, request *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	response := kmsg.NewPtrDescribeProducersResponse()
	described := map[topicPartition]bool{} // a small request must not ask for a huge response
	for _, topic := range request.Topics {
		results := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			if p := (topicPartition{topic.Topic, index}); !described[p] {
				described[p] = true
				results.Partitions = append(results.Partitions, s.producersOf(ctx, p))
			}
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func (s *connection) producersOf(ctx context.Context, partition topicPartition) kmsg.DescribeProducersResponseTopicPartition {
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
func (s *connection) localProducers(ctx context.Context, partition topicPartition) ([]storage.ProducerState, error) {
	if err := s.authorize(opRead, auth.Topic(partition.topic)); err != nil {
		return nil, err
	}
	topic := s.Node.Image().TopicNamed(partition.topic)
	if topic == nil {
		return nil, unknownTopic(partition.topic)
	}
	return s.Replicas.Producers(ctx, metadata.TopicIDPartition{Topic: topic.ID, Partition: partition.index})
}
