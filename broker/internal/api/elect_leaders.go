package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

const preferredElection, uncleanElection = 0, 1

func (s *connection) electLeaders(ctx context.Context, request *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	response := kmsg.NewPtrElectLeadersResponse()
	if request.ElectionType != preferredElection && request.ElectionType != uncleanElection {
		response.ErrorCode = kerr.InvalidRequest.Code
		return response
	}
	topics, failure := request.Topics, s.authorize(opAlter, auth.Cluster)
	if topics == nil && failure == nil {
		topics = s.everyPartition()
	}
	var partitions []controller.TopicPartition
	for _, topic := range topics {
		for _, index := range topic.Partitions {
			partitions = append(partitions, controller.TopicPartition{Topic: topic.Topic, Partition: index})
		}
	}
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	var itemErrors []*kafkaerr.Error
	if failure == nil {
		itemErrors, failure = s.Node.Controller().ElectLeaders(ctx, partitions, request.ElectionType == uncleanElection)
	}
	response.ErrorCode = kafkaerr.Code(failure)
	item := 0
	for _, topic := range topics {
		result := kmsg.ElectLeadersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			err := itemError(itemErrors, failure, item)
			item++
			// A request for everything is told only of the partitions that needed an election.
			if request.Topics != nil || !errors.Is(err, kerr.ElectionNotNeeded) {
				result.Partitions = append(result.Partitions,
					kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
			}
		}
		response.Topics = append(response.Topics, result)
	}
	return response
}

func (s *connection) everyPartition() (topics []kmsg.ElectLeadersRequestTopic) {
	for topic := range s.Node.Image().Topics() {
		all := kmsg.ElectLeadersRequestTopic{Topic: topic.Name}
		for index := range topic.PartitionCount {
			all.Partitions = append(all.Partitions, index)
		}
		topics = append(topics, all)
	}
	return topics
}
