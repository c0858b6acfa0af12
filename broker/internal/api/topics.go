package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// topicHandler answers the requests that create and delete topics and partitions, through the controller.
type topicHandler struct {
	image      func() *metadata.Image
	settings   func() *config.Settings
	controller *client.Client
}

func (h *topicHandler) createTopics(ctx context.Context, c *caller, request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	response := kmsg.NewPtrCreateTopicsResponse()
	refuse := func(name string, err error) {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic, result.ErrorCode, result.ErrorMessage = name, kafkaerr.Code(err), kafkaerr.Message(err)
		result.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
		response.Topics = append(response.Topics, result)
	}
	var topics []decide.NewTopic
	for requested, repeated := range distinct(request.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }) {
		topic, err := newTopic(requested)
		err = cmp.Or(c.authorizeCreation(requested.Topic), err)
		switch {
		case repeated:
			refuse(requested.Topic, errRepeatedTopic)
		case err != nil:
			refuse(requested.Topic, err)
		default:
			topics = append(topics, topic)
		}
	}
	if len(topics) == 0 {
		return response
	}
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	results, err := c.mutator(h.controller, request.Version >= firstStrictCreateTopics).CreateTopics(ctx, topics, request.ValidateOnly)
	for i, topic := range topics {
		switch {
		case err != nil:
			refuse(topic.Name, err)
		case results[i].Refusal != nil:
			refuse(topic.Name, c.warnIfOverLimit(results[i].Refusal))
		default:
			response.Topics = append(response.Topics, h.createdTopic(c, topic, results[i]))
		}
	}
	return response
}

// newTopic converts one topic of a request into the controller's form.
func newTopic(requested kmsg.CreateTopicsRequestTopic) (decide.NewTopic, error) {
	topic := decide.NewTopic{Name: requested.Topic, Partitions: requested.NumPartitions, ReplicationFactor: requested.ReplicationFactor}
	if count := len(requested.ReplicaAssignment); count > 0 {
		topic.Assignment = make([][]int32, count)
		for _, a := range requested.ReplicaAssignment {
			if a.Partition < 0 || int(a.Partition) >= count || topic.Assignment[a.Partition] != nil {
				return topic, kafkaerr.New(kerr.InvalidReplicaAssignment, "the assignment must name each of the partitions 0 to %d once", count-1)
			}
			topic.Assignment[a.Partition] = append([]int32{}, a.Replicas...)
		}
	}
	topic.Configs = make(map[string]string, len(requested.Configs))
	for _, c := range requested.Configs {
		if c.Value == nil {
			return topic, kafkaerr.New(kerr.InvalidConfig, "the setting %q has no value", c.Name)
		}
		topic.Configs[c.Name] = *c.Value
	}
	return topic, nil
}

// createdTopic is the result for a topic that was created. It includes the topic's configs if the caller may
// describe them (KIP-525).
func (h *topicHandler) createdTopic(c *caller, topic decide.NewTopic, created decide.TopicResult) kmsg.CreateTopicsResponseTopic {
	if !c.may(opDescribeConfigs, auth.Topic(topic.Name)) {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic, result.TopicID, result.ConfigErrorCode = topic.Name, created.ID, kerr.TopicAuthorizationFailed.Code
		result.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
		return result
	}
	result := kmsg.CreateTopicsResponseTopic{
		Topic: topic.Name, TopicID: created.ID, NumPartitions: created.Partitions, ReplicationFactor: created.ReplicationFactor,
	}
	overrides, _ := config.CheckTopic(topic.Configs) // The controller has already accepted them.
	for _, entry := range describeTopicConfigs(h.settings(), overrides, int(created.ReplicationFactor), internaltopic.AlwaysSyncs(topic.Name, h.image().Cluster().Level)) {
		result.Configs = append(result.Configs,
			kmsg.CreateTopicsResponseTopicConfig{Name: entry.Name, Value: entryValue(entry), ReadOnly: entry.ReadOnly, Source: int8(entry.Source)})
	}
	return result
}

func (h *topicHandler) createPartitions(ctx context.Context, c *caller, request *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	response := kmsg.NewPtrCreatePartitionsResponse()
	answer := func(topic string, err error) {
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{Topic: topic, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
	}
	var topics []decide.NewPartitions
	for requested, repeated := range distinct(request.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic }) {
		if repeated {
			answer(requested.Topic, errRepeatedTopic)
			continue
		}
		if err := c.authorize(opAlter, auth.Topic(requested.Topic)); err != nil {
			answer(requested.Topic, err)
			continue
		}
		increase := decide.NewPartitions{Topic: requested.Topic, Count: requested.Count}
		if requested.Assignment != nil {
			increase.Assignment = make([][]int32, len(requested.Assignment))
		}
		for i, partition := range requested.Assignment {
			increase.Assignment[i] = partition.Replicas
		}
		topics = append(topics, increase)
	}
	if len(topics) == 0 {
		return response
	}
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	itemErrors, err := c.mutator(h.controller, request.Version >= firstStrictCreatePartitions).CreatePartitions(ctx, topics, request.ValidateOnly)
	for i, increase := range topics {
		answer(increase.Topic, c.warnIfOverLimit(itemError(itemErrors, err, i)))
	}
	return response
}

func (h *topicHandler) deleteTopics(ctx context.Context, c *caller, request *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	response := kmsg.NewPtrDeleteTopicsResponse()
	add := func(topic decide.TopicRef, err error) {
		result := kmsg.DeleteTopicsResponseTopic{Topic: &topic.Name, TopicID: topic.ID, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
		if request.Version >= 6 {
			result.Topic = nullable(topic.Name)
		}
		if request.Version < 3 && result.ErrorCode == kerr.TopicDeletionDisabled.Code {
			result.ErrorCode = kerr.InvalidRequest.Code
		}
		response.Topics = append(response.Topics, result)
	}
	var topics []decide.TopicRef
	for topic, repeated := range distinct(topicsToDelete(request), func(t decide.TopicRef) decide.TopicRef { return t }) {
		switch {
		case repeated:
			add(topic, errRepeatedTopic)
		case request.Version >= 6 && (topic.Name == "") == (topic.ID == metadata.TopicID{}):
			add(topic, kafkaerr.New(kerr.InvalidRequest, "a topic must be given by its name or by its ID, and not by both"))
		default:
			topics = append(topics, topic)
		}
	}
	topics = filterAllowed(topics, c.authorizeDeletion, add)
	if len(topics) == 0 {
		return response
	}
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	results, err := c.mutator(h.controller, request.Version >= firstStrictDeleteTopics).DeleteTopics(ctx, topics)
	for i, topic := range topics {
		switch {
		case err != nil:
			add(topic, err)
		case isThrottled(results[i].Refusal):
			add(decide.TopicRef{Name: results[i].Name, ID: results[i].ID}, results[i].Refusal)
		case results[i].Refusal != nil:
			add(topic, results[i].Refusal)
		default:
			add(decide.TopicRef{Name: results[i].Name, ID: results[i].ID}, nil)
		}
	}
	return response
}

// authorizeDeletion checks the right to delete a topic. A caller who may only describe it is told if it does
// not exist.
func (c *caller) authorizeDeletion(topic decide.TopicRef) error {
	switch byID := topic.ID != (metadata.TopicID{}); {
	case c.may(opDelete, auth.Cluster):
		return nil
	case !byID && !c.hidesTopic(topic.Name) && !c.may(opDelete, auth.Topic(topic.Name)) && c.access.image().TopicNamed(topic.Name) == nil:
		return kerr.UnknownTopicOrPartition
	default:
		return c.authorizeTopic(opDelete, topic.Name, topic.ID, byID)
	}
}

func topicsToDelete(request *kmsg.DeleteTopicsRequest) []decide.TopicRef {
	var topics []decide.TopicRef
	for _, name := range request.TopicNames {
		topics = append(topics, decide.TopicRef{Name: name})
	}
	for _, requested := range request.Topics {
		topic := decide.TopicRef{ID: requested.TopicID}
		if requested.Topic != nil {
			topic.Name = *requested.Topic
		}
		topics = append(topics, topic)
	}
	return topics
}
