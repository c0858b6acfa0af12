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
	requested := map[controller.PartitionRef]bool{}
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			requested[controller.PartitionRef{Topic: topic.Topic, Index: index}] = true
		}
	}
	response, image := kmsg.NewPtrListPartitionReassignmentsResponse(), s.Node.Image()
	for topic := range image.Topics() {
		result := kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic.Name}
		for p := range image.PartitionsOf(topic.ID) {
			if p.Move != nil && (request.Topics == nil || requested[controller.PartitionRef{Topic: topic.Name, Index: p.Key.Index}]) {
				result.Partitions = append(result.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: p.Key.Index, Replicas: p.Replicas, AddingReplicas: p.Arriving(), RemovingReplicas: p.Move.Removing,
				})
			}
		}
		if len(result.Partitions) > 0 {
			response.Topics = append(response.Topics, result)
		}
	}
	return response
}
