package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (h *groupHandler) shareGroupHeartbeat(ctx context.Context, c *caller, request *kmsg.ShareGroupHeartbeatRequest) *kmsg.ShareGroupHeartbeatResponse {
	if err := c.authorizeMember(request.GroupID, request.SubscribedTopicNames); err != nil {
		return &kmsg.ShareGroupHeartbeatResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	response := h.groups.ShareGroupHeartbeat(ctx, c.groupClient(), request)
	c.warnIfMemberOverLimit(response.ErrorCode, response.ErrorMessage)
	c.warnIfGroupTypeIsOff(response.ErrorCode, response.ErrorMessage)
	return response
}

func (h *groupHandler) shareGroupDescribe(ctx context.Context, c *caller, request *kmsg.ShareGroupDescribeRequest) *kmsg.ShareGroupDescribeResponse {
	type entry = kmsg.ShareGroupDescribeResponseGroup
	description := groupDescription[entry]{
		fields:  func(g *entry) (string, int16, *int32) { return g.GroupID, g.ErrorCode, &g.AuthorizedOperations },
		hidden:  func(g entry) bool { return slices.ContainsFunc(g.Members, c.sharesHiddenTopic) },
		refused: group.RefusedShareGroup,
	}
	groups := description.describeAllowed(c, request.GroupIDs, request.IncludeAuthorizedOperations, func(ids []string) []entry {
		request.GroupIDs = ids
		return h.groups.ShareGroupDescribe(ctx, request).Groups
	})
	return &kmsg.ShareGroupDescribeResponse{Groups: groups}
}

// sharesHiddenTopic is usesHiddenTopic for a member of a share group.
func (c *caller) sharesHiddenTopic(member kmsg.ShareGroupDescribeResponseGroupMember) bool {
	for _, assigned := range member.Assignment.TopicPartitions {
		if c.hidesTopic(assigned.Topic) {
			return true
		}
	}
	return slices.ContainsFunc(member.SubscribedTopicNames, c.hidesTopic)
}
