package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
)

func (s *connection) listGroups(ctx context.Context, request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	response := s.Groups.ListGroups(ctx, request)
	if !s.may(opDescribe, auth.Cluster) {
		response.Groups = slices.DeleteFunc(response.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !s.may(opDescribe, auth.Group(g.Group)) })
	}
	return response
}
