package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// groupOperations is all that applies to a group, which without an authorizer everyone may do.
var groupOperations = operations(kmsg.ACLOperationRead, kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe,
	kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs)

func (s *session) describeGroups(ctx context.Context, request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	response := s.Groups.DescribeGroups(ctx, request)
	for i, described := range response.Groups {
		if request.IncludeAuthorizedOperations && described.ErrorCode == 0 {
			response.Groups[i].AuthorizedOperations = groupOperations
		}
	}
	return response
}
