package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// parallelDeletions overlaps the partitions' waits for their followers.
const parallelDeletions = 64

func (s *connection) deleteRecords(ctx context.Context, request *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	var deletions errgroup.Group
	deletions.SetLimit(parallelDeletions)
	response := kmsg.NewPtrDeleteRecordsResponse()
	for _, topic := range request.Topics {
		results := make([]kmsg.DeleteRecordsResponseTopicPartition, len(topic.Partitions))
		for i, partition := range topic.Partitions {
			deletions.Go(func() error {
				start, err := s.deleteBefore(ctx, topic.Topic, partition.Partition, partition.Offset)
				results[i] = kmsg.DeleteRecordsResponseTopicPartition{Partition: partition.Partition, LowWatermark: start, ErrorCode: kafkaerr.Code(err)}
				return nil
			})
		}
		response.Topics = append(response.Topics, kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic, Partitions: results})
	}
	_ = deletions.Wait() // each error is in its result
	return response
}

func (s *connection) deleteBefore(ctx context.Context, topic string, partition int32, offset int64) (int64, error) {
	if err := s.authorize(opDelete, auth.Topic(topic)); err != nil {
		return -1, err
	}
	if internaltopic.Is(topic) {
		return -1, kerr.InvalidTopicException
	}
	leader, err := s.leader(ctx, topic, partition, -1)
	if err != nil {
		return -1, err
	}
	return leader.DeleteRecords(ctx, offset)
}
