package api

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// metadataHandler answers the requests by which a client learns which APIs, brokers, topics and
// coordinators there are. It answers from this broker's own copy of the metadata.
type metadataHandler struct {
	self             int32
	image            func() *metadata.Image
	settings         func() *config.Settings
	activeController func() int32
	autoTopics       *autoTopicCreator
	versions         map[kmsg.Key]wire.Versions
}

// metadata describes the brokers and the requested topics. It first creates those that are missing, if the
// request, the settings and the ACLs all allow that.
func (h *metadataHandler) metadata(ctx context.Context, c *caller, request *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	names, ids := requestedTopics(request)
	itemErrors := map[string]error{}
	refuse := func(name string, err error) { itemErrors[name] = err }
	visible := filterAllowed(slices.Clone(names), func(name string) error { return c.authorize(opDescribe, auth.Topic(name)) }, refuse)
	if slices.Contains(visible, internaltopic.Audit) && h.image().TopicNamed(internaltopic.Audit) == nil {
		visible = slices.DeleteFunc(visible, func(name string) bool { return name == internaltopic.Audit })
		h.autoTopics.createAuditTopic(ctx)
	}
	// Before version 4 a client cannot turn off automatic creation.
	if (request.AllowAutoTopicCreation || request.Version < 4) && config.AutoCreateTopics.Get(h.settings()) {
		missing := slices.DeleteFunc(visible, func(name string) bool { return h.image().TopicNamed(name) != nil })
		creatable := filterAllowed(missing, c.authorizeCreation, refuse)
		for name, err := range h.autoTopics.createMissingThrough(ctx, c.automaticMutator(h.autoTopics.controller).CreateTopics, creatable) {
			refuse(name, c.warnIfOverLimit(err))
		}
	}
	image := h.image()
	response := kmsg.NewPtrMetadataResponse()
	response.ClusterID, response.ControllerID = new(image.Cluster().ID), h.controllerID(c, image)
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = c.clusterOperations()
	}
	listed := map[int32]bool{}
	for broker := range image.Brokers() {
		if at, ok := c.endpoint(broker); ok {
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
			result.Topic, result.TopicID, result.IsInternal = &topic.Name, topic.ID, internaltopic.IsAt(topic.Name, image.Cluster().Level)
			result.Partitions = describePartitions(image, topic, listed, request.Version)
		}
		if request.IncludeTopicAuthorizedOperations && result.Topic != nil && !denied {
			result.AuthorizedOperations = c.allowedOperations(auth.Topic(*result.Topic))
		}
		response.Topics = append(response.Topics, result)
	}
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		for topic := range image.Topics() {
			if !c.hidesTopic(topic.Name) {
				add(topic, nil, topic.ID, nil)
			}
		}
	}
	for _, id := range ids {
		if topic := image.Topic(id); topic != nil {
			add(topic, nil, id, c.authorize(opDescribe, auth.Topic(topic.Name)))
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

// controllerID returns the broker to report as the controller, to which admin clients send their
// requests. Every broker forwards those, so another stands in while the caller can reach no controller.
func (h *metadataHandler) controllerID(c *caller, image *metadata.Image) int32 {
	// This broker comes second: without a quorum dead brokers stay listed, and it can at least say what is wrong.
	preferred := []*metadata.Broker{image.Broker(h.activeController()), image.Broker(h.self)}
	for _, broker := range slices.AppendSeq(preferred, image.Brokers()) {
		if _, listed := c.endpoint(broker); listed {
			return broker.ID
		}
	}
	return metadata.NoBroker
}

// requestedTopics returns the topics that a Metadata request names. It drops repeats, so that a small request
// cannot get a huge response.
func requestedTopics(request *kmsg.MetadataRequest) (names []string, ids []metadata.TopicID) {
	type topicKey struct {
		topic   string
		topicID metadata.TopicID
	}
	seen := map[topicKey]bool{}
	for _, topic := range request.Topics {
		key := topicKey{topicID: topic.TopicID}
		byID := request.Version >= 12 && key.topicID != metadata.TopicID{}
		if !byID && topic.Topic != nil {
			key = topicKey{topic: *topic.Topic}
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

// unknownTopic is the error for a topic that does not exist, which differs if no topic could have the name.
func unknownTopic(name string) error {
	if err := decide.CheckTopicName(name); err != nil {
		return err
	}
	return kerr.UnknownTopicOrPartition
}

// offlineReplicas returns the replicas whose logs are offline, or whose brokers the caller is not told of.
func offlineReplicas(p *metadata.Partition, unlisted func(broker int32) bool) (offline []int32) {
	for _, broker := range p.Replicas {
		if unlisted(broker) || p.IsOffline(broker) {
			offline = append(offline, broker)
		}
	}
	return offline
}

// describePartitions describes a topic's partitions for a Metadata response, which lists the given brokers.
func describePartitions(image *metadata.Image, topic *metadata.Topic, listed map[int32]bool, version int16) []kmsg.MetadataResponseTopicPartition {
	results := make([]kmsg.MetadataResponseTopicPartition, 0, topic.PartitionCount)
	unlisted := func(broker int32) bool { return !listed[broker] }
	for p := range image.PartitionsOf(topic.ID) {
		result := kmsg.MetadataResponseTopicPartition{
			Partition: p.Key.Partition, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
			OfflineReplicas: offlineReplicas(p, unlisted),
		}
		// Clients of version 0 fail on replicas that are not among the brokers.
		if version == 0 && slices.ContainsFunc(p.Replicas, unlisted) {
			result.ErrorCode = kerr.ReplicaNotAvailable.Code
			result.Replicas = slices.DeleteFunc(slices.Clone(p.Replicas), unlisted)
			result.ISR = slices.DeleteFunc(slices.Clone(p.ISR), unlisted)
		}
		if unlisted(p.Leader) {
			result.ErrorCode, result.Leader = kerr.LeaderNotAvailable.Code, metadata.NoBroker
			if leader := image.Broker(p.Leader); leader != nil && leader.State != metadata.Fenced && version >= 6 {
				result.ErrorCode = kerr.ListenerNotFound.Code
			}
		}
		results = append(results, result)
	}
	return results
}

// These are the values of a DescribeCluster request's EndpointType (KIP-919).
const brokerEndpoints, controllerEndpoints = 1, 2

func (h *metadataHandler) describeCluster(_ context.Context, c *caller, request *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	response := kmsg.NewPtrDescribeClusterResponse()
	if request.Version >= 1 && request.EndpointType != brokerEndpoints {
		err := kafkaerr.New(kerr.UnsupportedEndpointType, "there are no endpoints of type %d", request.EndpointType)
		if request.EndpointType == controllerEndpoints {
			err = kafkaerr.New(kerr.MismatchedEndpointType, "controllers have no endpoints of their own; every broker takes admin requests")
		}
		response.ErrorCode, response.ErrorMessage = err.Code, kafkaerr.Message(err)
		return response
	}
	image := h.image()
	response.ClusterID, response.ControllerID = image.Cluster().ID, h.controllerID(c, image)
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = c.clusterOperations()
	}
	for broker := range image.Brokers() {
		fenced := broker.State == metadata.Fenced
		if at, ok := broker.Endpoint(c.listener); ok && (!fenced || request.IncludeFencedBrokers) {
			response.Brokers = append(response.Brokers,
				kmsg.DescribeClusterResponseBroker{NodeID: broker.ID, Host: at.Host, Port: at.Port, Rack: nullable(broker.Rack), IsFenced: fenced})
		}
	}
	return response
}
