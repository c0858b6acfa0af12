package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) joinGroup(ctx context.Context, request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	if err := s.authorize(opRead, auth.Group(request.Group)); err != nil {
		return &kmsg.JoinGroupResponse{ErrorCode: kafkaerr.Code(err), Generation: -1}
	}
	return s.Groups.JoinGroup(ctx, s.groupClient(), request)
}

func (s *connection) groupClient() group.Client {
	client := group.Client{ID: s.clientID, Host: s.clientHost()}
	if s.Authorizer != nil {
		client.Principal = s.caller.Principal
	}
	return client
}
