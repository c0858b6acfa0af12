package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/group"
)

func (s *session) joinGroup(ctx context.Context, request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	return s.Groups.JoinGroup(ctx, s.groupClient(), request)
}

func (s *session) groupClient() group.Client {
	return group.Client{ID: s.clientID, Host: s.clientHost()}
}
