package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/broker/internal/group"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/refusal"
	"github.com/ikada-io/ikada/metadata"
)

const groupCoordinator, transactionCoordinator = 0, 1

func (s *session) findCoordinator(ctx context.Context, request *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	keys := request.CoordinatorKeys
	if request.Version < 4 {
		keys = []string{request.CoordinatorKey}
	}
	var refused error
	switch request.CoordinatorType {
	case groupCoordinator:
		s.createMissing(ctx, []string{metadata.OffsetsTopic})
	case transactionCoordinator:
		refused = errNoTransactions
	default:
		refused = refusal.New(kerr.InvalidRequest, "there is no coordinator of type %d", request.CoordinatorType)
	}
	response := kmsg.NewPtrFindCoordinatorResponse()
	for _, key := range keys {
		result, err := kmsg.FindCoordinatorResponseCoordinator{Key: key}, refused
		if err == nil {
			err = s.locateGroup(&result)
		}
		if err != nil {
			result.ErrorCode, result.ErrorMessage, result.NodeID, result.Port = refusal.Code(err), refusal.Message(err), metadata.NoBroker, -1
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

func (s *session) locateGroup(result *kmsg.FindCoordinatorResponseCoordinator) error {
	image := s.Node.Image()
	topic := image.TopicNamed(metadata.OffsetsTopic)
	if topic == nil {
		return refusal.New(kerr.CoordinatorNotAvailable, "%s could not be created yet", metadata.OffsetsTopic)
	}
	partition := image.Partition(metadata.PartitionKey{Topic: topic.ID, Index: group.PartitionFor(result.Key, topic.PartitionCount)})
	at, ok := s.endpoint(image.Broker(partition.Leader))
	if !ok {
		return refusal.New(kerr.CoordinatorNotAvailable, "partition %d of %s has no leader", partition.Key.Index, topic.Name)
	}
	result.NodeID, result.Host, result.Port = partition.Leader, at.Host, at.Port
	return nil
}

// offsetsTopic has no more replicas than there are brokers, so that groups work in a small cluster.
func (s *Service) offsetsTopic(image *metadata.Image) controller.NewTopic {
	settings := s.settings()
	brokers := int32(len(slices.Collect(image.Brokers())))
	return controller.NewTopic{
		Name:              metadata.OffsetsTopic,
		Partitions:        config.OffsetsTopicPartitions.Get(settings),
		ReplicationFactor: int16(min(config.OffsetsTopicReplicationFactor.Get(settings), brokers)),
		Configs: map[string]string{
			"cleanup.policy":   "compact",
			"compression.type": "producer",
			"segment.bytes":    strconv.FormatInt(config.OffsetsTopicSegmentBytes.Get(settings), 10),
		},
	}
}
