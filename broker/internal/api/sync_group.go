package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) syncGroup(ctx context.Context, request *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	if err := s.authorize(opRead, auth.Group(request.Group)); err != nil {
		return &kmsg.SyncGroupResponse{ErrorCode: kafkaerr.Code(err)}
	}
	if request.Version >= 5 && (request.ProtocolType == nil || request.Protocol == nil) {
		return &kmsg.SyncGroupResponse{ErrorCode: kerr.InconsistentGroupProtocol.Code}
	}
	return s.Groups.SyncGroup(ctx, request)
}
