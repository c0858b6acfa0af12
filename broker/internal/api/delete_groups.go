package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) deleteGroups(ctx context.Context, request *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	return s.Groups.DeleteGroups(ctx, request)
}
