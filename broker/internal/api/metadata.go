package api

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

func (s *connection) metadata(ctx context.Context, request *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	names, ids := requestedTopics(request)
	itemErrors := map[string]error{}
	refuse := func(name string, err error) { itemErrors[name] = err }
	visible := filterAllowed(slices.Clone(names), func(name string) error { return s.authorize(opDescribe, auth.Topic(name)) }, refuse)
	// Before version 4 a client could not decline.
	if (request.AllowAutoTopicCreation || request.Version < 4) && config.AutoCreateTopics.Get(s.settings()) {
		missing := slices.DeleteFunc(visible, func(name string) bool { return s.Node.Image().TopicNamed(name) != nil })
		creatable := filterAllowed(missing, func(name string) error { return s.authorizeEither(opCreate, opCreate, auth.Topic(name)) }, refuse)
		for name, err := range s.createMissing(ctx, creatable) {
			refuse(name, s.warnIfOverLimit(err))
		}
	}
	image := s.Node.Image()
	response := kmsg.NewPtrMetadataResponse()
	response.ClusterID, response.ControllerID = new(image.Cluster().ID), s.controllerID(image)
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = s.clusterOperations()
	}
	listed := map[int32]bool{}
	for broker := range image.Brokers() {
		if at, ok := s.endpoint(broker); ok {
			listed[broker.ID] = true
			response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: broker.ID, Host: at.Host, Port: at.Port, Rack: nullable(broker.Rack)})
		}
	}
	add := func(topic *metadata.Topic, name *string, id metadata.TopicID, missing error) {
		result := kmsg.NewMetadataResponseTopic()
		result.Topic, result.TopicID = name, id
		denied := errors.Is(missing, kerr.TopicAuthorizationFailed)
		if topic == nil || denied {
			result.ErrorCode = kafkaerr.Code(missing)
		} else {
			result.Topic, result.TopicID, result.IsInternal = &topic.Name, topic.ID, internaltopic.Is(topic.Name)
			result.Partitions = describePartitions(image, topic, listed, request.Version)
		}
		if request.IncludeTopicAuthorizedOperations && result.Topic != nil && !denied {
			result.AuthorizedOperations = s.allowedOperations(auth.Topic(*result.Topic))
		}
		response.Topics = append(response.Topics, result)
	}
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		for topic := range image.Topics() {
			if !s.hidesTopic(topic.Name) {
				add(topic, nil, topic.ID, nil)
			}
		}
	}
	for _, id := range ids {
		if topic := image.Topic(id); topic != nil {
			add(topic, nil, id, s.authorize(opDescribe, auth.Topic(topic.Name)))
		} else {
			add(nil, nil, id, kerr.UnknownTopicID)
		}
	}
	for _, name := range names {
		missing := itemErrors[name]
		if missing == nil {
			missing = unknownTopic(name)
		}
		add(image.TopicNamed(name), &name, metadata.TopicID{}, missing)
	}
	return response
}

// requestedTopics drops repeats, so that a small request cannot ask for a huge response.
func requestedTopics(request *kmsg.MetadataRequest) (names []string, ids []metadata.TopicID) {
	seen := map[slotKey]bool{}
	for _, topic := range request.Topics {
		key := slotKey{topicID: topic.TopicID}
		byID := request.Version >= 12 && key.topicID != metadata.TopicID{}
		if !byID && topic.Topic != nil {
			key = slotKey{topic: *topic.Topic}
		}
		switch {
		case seen[key]:
		case byID:
			ids = append(ids, key.topicID)
		default:
			names = append(names, key.topic)
		}
		seen[key] = true
	}
	return names, ids
}

func unknownTopic(name string) error {
	if err := controller.CheckTopicName(name); err != nil {
		return err
	}
	return kerr.UnknownTopicOrPartition
}

func describePartitions(image *metadata.Image, topic *metadata.Topic, listed map[int32]bool, version int16) []kmsg.MetadataResponseTopicPartition {
	results := make([]kmsg.MetadataResponseTopicPartition, 0, topic.PartitionCount)
	unlisted := func(broker int32) bool { return !listed[broker] }
	for p := range image.PartitionsOf(topic.ID) {
		result := kmsg.MetadataResponseTopicPartition{
			Partition: p.Key.Partition, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
		}
		for _, broker := range p.Replicas {
			if unlisted(broker) {
				result.OfflineReplicas = append(result.OfflineReplicas, broker)
			}
		}
		// Clients of version 0 fail on replicas that are not among the brokers.
		if version == 0 && len(result.OfflineReplicas) > 0 {
			result.ErrorCode = kerr.ReplicaNotAvailable.Code
			result.Replicas = slices.DeleteFunc(slices.Clone(p.Replicas), unlisted)
			result.ISR = slices.DeleteFunc(slices.Clone(p.ISR), unlisted)
		}
		if unlisted(p.Leader) {
			result.ErrorCode, result.Leader = kerr.LeaderNotAvailable.Code, metadata.NoBroker
			if p.Leader != metadata.NoBroker && version >= 6 {
				result.ErrorCode = kerr.ListenerNotFound.Code
			}
		}
		results = append(results, result)
	}
	return results
}
