package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) deleteGroups(ctx context.Context, request *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	var denied []kmsg.DeleteGroupsResponseGroup
	request.Groups = s.authorizedGroups(opDelete, request.Groups, func(id string, err error) {
		denied = append(denied, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: kafkaerr.Code(err)})
	})
	response := s.Groups.DeleteGroups(ctx, request)
	response.Groups = append(response.Groups, denied...)
	return response
}
