package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) listReassignments(_ context.Context, request *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
	if err := s.authorize(opDescribe, auth.Cluster); err != nil {
		return &kmsg.ListPartitionReassignmentsResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	requested := map[controller.TopicPartition]bool{}
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			requested[controller.TopicPartition{Topic: topic.Topic, Partition: index}] = true
		}
	}
	response, image := kmsg.NewPtrListPartitionReassignmentsResponse(), s.Node.Image()
	for topic := range image.Topics() {
		result := kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic.Name}
		for p := range image.PartitionsOf(topic.ID) {
			if p.Reassignment != nil && (request.Topics == nil || requested[controller.TopicPartition{Topic: topic.Name, Partition: p.Key.Partition}]) {
				result.Partitions = append(result.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: p.Key.Partition, Replicas: p.Replicas, AddingReplicas: p.AddingReplicas(), RemovingReplicas: p.Reassignment.Removing,
				})
			}
		}
		if len(result.Partitions) > 0 {
			response.Topics = append(response.Topics, result)
		}
	}
	return response
}
