package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) listGroups(ctx context.Context, request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	return s.Groups.ListGroups(ctx, request)
}
