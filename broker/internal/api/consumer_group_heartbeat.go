package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) consumerGroupHeartbeat(ctx context.Context, request *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	err := s.authorize(opRead, auth.Group(request.Group))
	for i := 0; i < len(request.SubscribedTopicNames) && err == nil; i++ {
		err = s.authorize(opDescribe, auth.Topic(request.SubscribedTopicNames[i]))
	}
	if err != nil {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	response := s.Groups.ConsumerGroupHeartbeat(ctx, s.groupClient(), request)
	if response.ErrorMessage != nil {
		_ = s.warnIfOverLimit(&kafkaerr.Error{Code: response.ErrorCode, Message: *response.ErrorMessage})
	}
	return response
}
