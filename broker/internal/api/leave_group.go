package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) leaveGroup(ctx context.Context, request *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	return s.Groups.LeaveGroup(ctx, request)
}
