package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

func (s *connection) deleteTopics(ctx context.Context, request *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	response := kmsg.NewPtrDeleteTopicsResponse()
	add := func(topic controller.TopicRef, err error) {
		result := kmsg.DeleteTopicsResponseTopic{Topic: &topic.Name, TopicID: topic.ID, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
		if request.Version >= 6 {
			result.Topic = nullable(topic.Name)
		}
		if request.Version < 3 && result.ErrorCode == kerr.TopicDeletionDisabled.Code {
			result.ErrorCode = kerr.InvalidRequest.Code
		}
		response.Topics = append(response.Topics, result)
	}
	var topics []controller.TopicRef
	for topic, repeated := range distinct(topicsToDelete(request), func(t controller.TopicRef) controller.TopicRef { return t }) {
		switch {
		case repeated:
			add(topic, errRepeatedTopic)
		case request.Version >= 6 && (topic.Name == "") == (topic.ID == metadata.TopicID{}):
			add(topic, kafkaerr.New(kerr.InvalidRequest, "a topic must be given by its name or by its ID, and not by both"))
		default:
			topics = append(topics, topic)
		}
	}
	topics = filterAllowed(topics, s.authorizeDeletion, add)
	if len(topics) == 0 {
		return response
	}
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	results, err := s.Node.Controller().DeleteTopics(ctx, topics)
	for i, topic := range topics {
		switch {
		case err != nil:
			add(topic, err)
		case results[i].Refusal != nil:
			add(topic, results[i].Refusal)
		default:
			add(controller.TopicRef{Name: results[i].Name, ID: results[i].ID}, nil)
		}
	}
	return response
}

// authorizeDeletion tells those who may describe a missing topic that it is missing.
func (s *connection) authorizeDeletion(topic controller.TopicRef) error {
	switch byID := topic.ID != (metadata.TopicID{}); {
	case s.may(opDelete, auth.Cluster):
		return nil
	case !byID && !s.hidesTopic(topic.Name) && !s.may(opDelete, auth.Topic(topic.Name)) && s.Node.Image().TopicNamed(topic.Name) == nil:
		return kerr.UnknownTopicOrPartition
	default:
		return s.authorizeTopic(opDelete, topic.Name, topic.ID, byID)
	}
}

func topicsToDelete(request *kmsg.DeleteTopicsRequest) []controller.TopicRef {
	var topics []controller.TopicRef
	for _, name := range request.TopicNames {
		topics = append(topics, controller.TopicRef{Name: name})
	}
	for _, requested := range request.Topics {
		topic := controller.TopicRef{ID: requested.TopicID}
		if requested.Topic != nil {
			topic.Name = *requested.Topic
		}
		topics = append(topics, topic)
	}
	return topics
}
