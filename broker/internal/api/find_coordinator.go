package api

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

func (s *connection) findCoordinator(ctx context.Context, request *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	keys := request.CoordinatorKeys
	if request.Version < 4 {
		keys = []string{request.CoordinatorKey}
	}
	topic := internaltopic.ForKeyType(request.CoordinatorType)
	createTopic := sync.OnceFunc(func() { s.createMissing(ctx, []string{topic.Name}) })
	response := kmsg.NewPtrFindCoordinatorResponse()
	for _, key := range keys {
		result := kmsg.FindCoordinatorResponseCoordinator{Key: key}
		var err error
		if topic == nil {
			err = kafkaerr.New(kerr.InvalidRequest, "there is no coordinator of type %d", request.CoordinatorType)
		} else if err = s.authorize(opDescribe, auth.Resource{Type: topic.KeyResource, Name: key}); err == nil {
			createTopic()
			err = s.locateCoordinator(topic.Name, &result)
		}
		if err != nil {
			result.ErrorCode, result.ErrorMessage, result.NodeID, result.Port = kafkaerr.Code(err), kafkaerr.Message(err), metadata.NoBroker, -1
		}
		response.Coordinators = append(response.Coordinators, result)
	}
	if request.Version < 4 {
		only := response.Coordinators[0]
		response.ErrorCode, response.ErrorMessage = only.ErrorCode, only.ErrorMessage
		response.NodeID, response.Host, response.Port = only.NodeID, only.Host, only.Port
	}
	return response
}

func (s *connection) locateCoordinator(topicName string, result *kmsg.FindCoordinatorResponseCoordinator) error {
	image := s.Node.Image()
	partition := coordinator.Locate(image, topicName, result.Key)
	if partition == nil {
		return kafkaerr.New(kerr.CoordinatorNotAvailable, "%s could not be created yet", topicName)
	}
	at, ok := s.endpoint(image.Broker(partition.Leader))
	if !ok {
		return kafkaerr.New(kerr.CoordinatorNotAvailable, "partition %d of %s has no leader", partition.Key.Partition, topicName)
	}
	result.NodeID, result.Host, result.Port = partition.Leader, at.Host, at.Port
	return nil
}
