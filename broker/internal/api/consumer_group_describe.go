package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) consumerGroupDescribe(ctx context.Context, request *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	response := s.Groups.ConsumerGroupDescribe(ctx, request)
	for i, described := range response.Groups {
		if request.IncludeAuthorizedOperations && described.ErrorCode == 0 {
			response.Groups[i].AuthorizedOperations = groupOperations
		}
	}
	return response
}
