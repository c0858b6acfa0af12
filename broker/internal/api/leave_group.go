package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) leaveGroup(ctx context.Context, request *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	if err := s.authorize(opRead, auth.Group(request.Group)); err != nil {
		return &kmsg.LeaveGroupResponse{ErrorCode: kafkaerr.Code(err)}
	}
	return s.Groups.LeaveGroup(ctx, request)
}
