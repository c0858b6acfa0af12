package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// clusterHandler answers the requests about leader elections, reassignments, brokers and the Raft quorum.
type clusterHandler struct {
	image      func() *metadata.Image
	settings   func() *config.Settings
	controller *client.Client
}

// These are the values of an ElectLeaders request's ElectionType.
const preferredElection, uncleanElection = 0, 1

// electLeaders runs preferred or unclean leader elections (KIP-460). A null list of topics means all of them.
func (h *clusterHandler) electLeaders(ctx context.Context, c *caller, request *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	response := kmsg.NewPtrElectLeadersResponse()
	if request.ElectionType != preferredElection && request.ElectionType != uncleanElection {
		response.ErrorCode = kerr.InvalidRequest.Code
		return response
	}
	topics, failure := request.Topics, c.authorize(opAlter, auth.Cluster)
	if topics == nil && failure == nil {
		topics = h.everyPartition()
	}
	var partitions []decide.TopicPartition
	for _, topic := range topics {
		for _, index := range topic.Partitions {
			partitions = append(partitions, decide.TopicPartition{Topic: topic.Topic, Partition: index})
		}
	}
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	var itemErrors []*kafkaerr.Error
	if failure == nil {
		itemErrors, failure = h.controller.ElectLeaders(ctx, partitions, request.ElectionType == uncleanElection)
	}
	response.ErrorCode = kafkaerr.Code(failure)
	item := 0
	for _, topic := range topics {
		result := kmsg.ElectLeadersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			err := itemError(itemErrors, failure, item)
			item++
			// The response to a request for all partitions lists only those that needed an election.
			if request.Topics != nil || !errors.Is(err, kerr.ElectionNotNeeded) {
				result.Partitions = append(result.Partitions,
					kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
			}
		}
		response.Topics = append(response.Topics, result)
	}
	return response
}

func (h *clusterHandler) everyPartition() (topics []kmsg.ElectLeadersRequestTopic) {
	for topic := range h.image().Topics() {
		all := kmsg.ElectLeadersRequestTopic{Topic: topic.Name}
		for index := range topic.PartitionCount {
			all.Partitions = append(all.Partitions, index)
		}
		topics = append(topics, all)
	}
	return topics
}

// alterReassignments starts reassignments, or cancels those whose replicas are null (KIP-455).
func (h *clusterHandler) alterReassignments(ctx context.Context, c *caller, request *kmsg.AlterPartitionAssignmentsRequest) *kmsg.AlterPartitionAssignmentsResponse {
	var reassignments []decide.Reassignment
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			ref := decide.TopicPartition{Topic: topic.Topic, Partition: p.Partition}
			reassignments = append(reassignments, decide.Reassignment{Partition: ref, Target: p.Replicas, Cancel: p.Replicas == nil})
		}
	}
	response := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	response.AllowReplicationFactorChange = request.Version == 0 || request.AllowReplicationFactorChange
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	var itemErrors []*kafkaerr.Error
	failure := c.authorize(opAlter, auth.Cluster)
	if failure == nil {
		itemErrors, failure = h.controller.Reassign(ctx, reassignments, !response.AllowReplicationFactorChange)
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

// listReassignments lists the reassignments in progress (KIP-455).
func (h *clusterHandler) listReassignments(_ context.Context, c *caller, request *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
	if err := c.authorize(opDescribe, auth.Cluster); err != nil {
		return &kmsg.ListPartitionReassignmentsResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	requested := map[decide.TopicPartition]bool{}
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			requested[decide.TopicPartition{Topic: topic.Topic, Partition: index}] = true
		}
	}
	response, image := kmsg.NewPtrListPartitionReassignmentsResponse(), h.image()
	for topic := range image.Topics() {
		result := kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic.Name}
		for p := range image.PartitionsOf(topic.ID) {
			if p.Reassignment != nil && (request.Topics == nil || requested[decide.TopicPartition{Topic: topic.Name, Partition: p.Key.Partition}]) {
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

// unregisterBroker removes a broker from the cluster. It refuses if records would be lost, since the request
// has no field with which to accept that.
func (h *clusterHandler) unregisterBroker(ctx context.Context, c *caller, request *kmsg.UnregisterBrokerRequest) *kmsg.UnregisterBrokerResponse {
	if err := c.authorize(opAlter, auth.Cluster); err != nil {
		return &kmsg.UnregisterBrokerResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	err := h.controller.RemoveBroker(ctx, request.BrokerID, config.BalanceThrottle.Get(h.settings()), false)
	return &kmsg.UnregisterBrokerResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
}
