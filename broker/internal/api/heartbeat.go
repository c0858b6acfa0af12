package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) heartbeat(ctx context.Context, request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	if err := s.authorize(opRead, auth.Group(request.Group)); err != nil {
		return &kmsg.HeartbeatResponse{ErrorCode: kafkaerr.Code(err)}
	}
	return s.Groups.Heartbeat(ctx, request)
}
