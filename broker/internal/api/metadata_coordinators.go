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

// findCoordinator returns the leader of the internal topic's partition for each key, and creates that topic on
// first use. From version 4 a request can have many keys (KIP-699).
func (h *metadataHandler) findCoordinator(ctx context.Context, c *caller, request *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	keys := request.CoordinatorKeys
	if request.Version < 4 {
		keys = []string{request.CoordinatorKey}
	}
	topic := internaltopic.ForKeyType(request.CoordinatorType)
	createTopic := sync.OnceFunc(func() { h.autoTopics.createMissing(ctx, []string{topic.Name}) })
	response := kmsg.NewPtrFindCoordinatorResponse()
	for _, key := range keys {
		result := kmsg.FindCoordinatorResponseCoordinator{Key: key}
		var err error
		if topic == nil {
			err = kafkaerr.New(kerr.InvalidRequest, "there is no coordinator of type %d", request.CoordinatorType)
		} else if err = c.authorize(opDescribe, auth.Resource{Type: topic.KeyResource, Name: key}); err == nil {
			createTopic()
			err = h.locateCoordinator(c, topic.Name, &result)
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

func (h *metadataHandler) locateCoordinator(c *caller, topicName string, result *kmsg.FindCoordinatorResponseCoordinator) error {
	image := h.image()
	partition := coordinator.Locate(image, topicName, result.Key)
	if partition == nil {
		return kafkaerr.New(kerr.CoordinatorNotAvailable, "%s could not be created yet", topicName)
	}
	at, ok := c.endpoint(image.Broker(partition.Leader))
	if !ok {
		return kafkaerr.New(kerr.CoordinatorNotAvailable, "partition %d of %s has no leader", partition.Key.Partition, topicName)
	}
	result.NodeID, result.Host, result.Port = partition.Leader, at.Host, at.Port
	return nil
}
