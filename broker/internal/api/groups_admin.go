package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// listGroups lists every group for a caller who may describe the cluster, and otherwise those that it may
// describe.
func (h *groupHandler) listGroups(ctx context.Context, c *caller, request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	response := h.groups.ListGroups(ctx, request)
	if !c.may(opDescribe, auth.Cluster) {
		response.Groups = slices.DeleteFunc(response.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !c.may(opDescribe, auth.Group(g.Group)) })
	}
	return response
}

func (h *groupHandler) describeGroups(ctx context.Context, c *caller, request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	var denied []kmsg.DescribeGroupsResponseGroup
	request.Groups = c.authorizedGroups(opDescribe, request.Groups, func(id string, err error) {
		group := kmsg.NewDescribeGroupsResponseGroup()
		group.Group, group.ErrorCode, group.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
		denied = append(denied, group)
	})
	response := h.groups.DescribeGroups(ctx, request)
	for i, described := range response.Groups {
		if request.IncludeAuthorizedOperations && described.ErrorCode == 0 {
			response.Groups[i].AuthorizedOperations = c.allowedOperations(auth.Group(described.Group))
		}
	}
	response.Groups = append(response.Groups, denied...)
	return response
}

func (h *groupHandler) consumerGroupDescribe(ctx context.Context, c *caller, request *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	refused := func(id string, err error) kmsg.ConsumerGroupDescribeResponseGroup {
		group := kmsg.NewConsumerGroupDescribeResponseGroup()
		group.Group, group.ErrorCode, group.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
		return group
	}
	var denied []kmsg.ConsumerGroupDescribeResponseGroup
	request.Groups = c.authorizedGroups(opDescribe, request.Groups, func(id string, err error) { denied = append(denied, refused(id, err)) })
	response := h.groups.ConsumerGroupDescribe(ctx, request)
	for i, described := range response.Groups {
		if slices.ContainsFunc(described.Members, c.usesHiddenTopic) {
			response.Groups[i] = refused(described.Group,
				kafkaerr.New(kerr.TopicAuthorizationFailed, "the group uses a topic that %s may not describe", c.Principal))
		} else if request.IncludeAuthorizedOperations && described.ErrorCode == 0 {
			response.Groups[i].AuthorizedOperations = c.allowedOperations(auth.Group(described.Group))
		}
	}
	response.Groups = append(response.Groups, denied...)
	return response
}

// usesHiddenTopic reports whether describing a member would name a topic that the caller may not describe.
func (c *caller) usesHiddenTopic(member kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
	assigned := slices.Concat(member.Assignment.TopicPartitions, member.TargetAssignment.TopicPartitions)
	return slices.ContainsFunc(member.SubscribedTopics, c.hidesTopic) ||
		slices.ContainsFunc(assigned, func(t kmsg.AssignmentTopicPartition) bool { return c.hidesTopic(t.Topic) })
}

func (h *groupHandler) deleteGroups(ctx context.Context, c *caller, request *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	var denied []kmsg.DeleteGroupsResponseGroup
	request.Groups = c.authorizedGroups(opDelete, request.Groups, func(id string, err error) {
		denied = append(denied, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: kafkaerr.Code(err)})
	})
	response := h.groups.DeleteGroups(ctx, request)
	response.Groups = append(response.Groups, denied...)
	return response
}
