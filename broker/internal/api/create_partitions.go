package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) createPartitions(ctx context.Context, request *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	response := kmsg.NewPtrCreatePartitionsResponse()
	answer := func(topic string, err error) {
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{Topic: topic, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
	}
	var topics []controller.NewPartitions
	for requested, repeated := range distinct(request.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic }) {
		if repeated {
			answer(requested.Topic, errRepeatedTopic)
			continue
		}
		if err := s.authorize(opAlter, auth.Topic(requested.Topic)); err != nil {
			answer(requested.Topic, err)
			continue
		}
		growth := controller.NewPartitions{Topic: requested.Topic, Count: requested.Count}
		if requested.Assignment != nil {
			growth.Assignment = make([][]int32, len(requested.Assignment))
		}
		for i, partition := range requested.Assignment {
			growth.Assignment[i] = partition.Replicas
		}
		topics = append(topics, growth)
	}
	if len(topics) == 0 {
		return response
	}
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	itemErrors, err := s.Node.Controller().CreatePartitions(ctx, topics, request.ValidateOnly)
	for i, growth := range topics {
		answer(growth.Topic, s.warnIfOverLimit(itemError(itemErrors, err, i)))
	}
	return response
}
