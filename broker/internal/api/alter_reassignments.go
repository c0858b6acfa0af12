package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) alterReassignments(ctx context.Context, request *kmsg.AlterPartitionAssignmentsRequest) *kmsg.AlterPartitionAssignmentsResponse {
	var reassignments []controller.Reassignment
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			ref := controller.TopicPartition{Topic: topic.Topic, Partition: p.Partition}
			reassignments = append(reassignments, controller.Reassignment{Partition: ref, Target: p.Replicas, Cancel: p.Replicas == nil})
		}
	}
	response := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	response.AllowReplicationFactorChange = request.Version == 0 || request.AllowReplicationFactorChange
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	var itemErrors []*kafkaerr.Error
	failure := s.authorize(opAlter, auth.Cluster)
	if failure == nil {
		itemErrors, failure = s.Node.Controller().Reassign(ctx, reassignments, !response.AllowReplicationFactorChange)
	}
	response.ErrorCode, response.ErrorMessage = kafkaerr.Code(failure), kafkaerr.Message(failure)
	item := 0
	for _, topic := range request.Topics {
		result := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			err := itemError(itemErrors, failure, item)
			item++
			result.Partitions = append(result.Partitions,
				kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
		}
		response.Topics = append(response.Topics, result)
	}
	return response
}
