package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) describeGroups(ctx context.Context, request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	var denied []kmsg.DescribeGroupsResponseGroup
	request.Groups = s.authorizedGroups(opDescribe, request.Groups, func(id string, err error) {
		group := kmsg.NewDescribeGroupsResponseGroup()
		group.Group, group.ErrorCode, group.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
		denied = append(denied, group)
	})
	response := s.Groups.DescribeGroups(ctx, request)
	for i, described := range response.Groups {
		if request.IncludeAuthorizedOperations && described.ErrorCode == 0 {
			response.Groups[i].AuthorizedOperations = s.allowedOperations(auth.Group(described.Group))
		}
	}
	response.Groups = append(response.Groups, denied...)
	return response
}
