package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *session) createPartitions(ctx context.Context, request *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	response := kmsg.NewPtrCreatePartitionsResponse()
	answer := func(topic string, err error) {
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{Topic: topic, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
	}
	var topics []controller.Growth
	for asked, repeated := range distinct(request.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic }) {
		if repeated {
			answer(asked.Topic, errRepeatedTopic)
			continue
		}
		if err := s.authorize(opAlter, auth.Topic(asked.Topic)); err != nil {
			answer(asked.Topic, err)
			continue
		}
		growth := controller.Growth{Topic: asked.Topic, Count: asked.Count}
		if asked.Assignment != nil {
			growth.Assignment = make([][]int32, len(asked.Assignment))
		}
		for i, partition := range asked.Assignment {
			growth.Assignment[i] = partition.Replicas
		}
		topics = append(topics, growth)
	}
	if len(topics) == 0 {
		return response
	}
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	refusals, err := s.Node.Controller().CreatePartitions(ctx, topics, request.ValidateOnly)
	for i, growth := range topics {
		answer(growth.Topic, s.noteLimit(outcome(refusals, err, i)))
	}
	return response
}
