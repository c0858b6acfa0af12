package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) createTopics(ctx context.Context, request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	response := kmsg.NewPtrCreateTopicsResponse()
	refuse := func(name string, err error) {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic, result.ErrorCode, result.ErrorMessage = name, kafkaerr.Code(err), kafkaerr.Message(err)
		result.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
		response.Topics = append(response.Topics, result)
	}
	var topics []controller.NewTopic
	for requested, repeated := range distinct(request.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }) {
		topic, err := newTopic(requested)
		err = cmp.Or(s.authorizeEither(opCreate, opCreate, auth.Topic(requested.Topic)), err)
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
	results, err := s.Node.Controller().CreateTopics(ctx, topics, request.ValidateOnly)
	for i, topic := range topics {
		switch {
		case err != nil:
			refuse(topic.Name, err)
		case results[i].Refusal != nil:
			refuse(topic.Name, s.warnIfOverLimit(results[i].Refusal))
		default:
			response.Topics = append(response.Topics, s.createdTopic(topic, results[i]))
		}
	}
	return response
}

func newTopic(requested kmsg.CreateTopicsRequestTopic) (controller.NewTopic, error) {
	topic := controller.NewTopic{Name: requested.Topic, Partitions: requested.NumPartitions, ReplicationFactor: requested.ReplicationFactor}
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

func (s *connection) createdTopic(topic controller.NewTopic, created controller.TopicResult) kmsg.CreateTopicsResponseTopic {
	if !s.may(opDescribeConfigs, auth.Topic(topic.Name)) {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic, result.TopicID, result.ConfigErrorCode = topic.Name, created.ID, kerr.TopicAuthorizationFailed.Code
		result.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
		return result
	}
	result := kmsg.CreateTopicsResponseTopic{
		Topic: topic.Name, TopicID: created.ID, NumPartitions: created.Partitions, ReplicationFactor: created.ReplicationFactor,
	}
	overrides, _ := config.CheckTopic(topic.Configs) // the controller has accepted them
	for _, entry := range s.describeTopic(overrides, int(created.ReplicationFactor)) {
		result.Configs = append(result.Configs,
			kmsg.CreateTopicsResponseTopicConfig{Name: entry.Name, Value: entryValue(entry), ReadOnly: entry.ReadOnly, Source: int8(entry.Source)})
	}
	return result
}
