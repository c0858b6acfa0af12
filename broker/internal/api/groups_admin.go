package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// listGroups lists every group for a caller who may describe the cluster, and otherwise those that it may
// describe.
func (h *groupHandler) listGroups(ctx context.Context, c *caller, request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	c.commits.inspected = true
	response := h.groups.ListGroups(ctx, request)
	if !c.may(opDescribe, auth.Cluster) {
		response.Groups = slices.DeleteFunc(response.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !c.may(opDescribe, auth.Group(g.Group)) })
	}
	return response
}

func (h *groupHandler) describeGroups(ctx context.Context, c *caller, request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	c.commits.inspected = true
	var denied []kmsg.DescribeGroupsResponseGroup
	request.Groups = c.authorizedGroups(opDescribe, request.Groups, func(id string, err error) {
		entry := kmsg.NewDescribeGroupsResponseGroup()
		entry.Group, entry.ErrorCode, entry.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
		denied = append(denied, entry)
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

// groupDescription tells describeAllowed about the entries, of type T, that describe one type of group.
type groupDescription[T any] struct {
	// fields returns an entry's group ID, error code and AuthorizedOperations field.
	fields func(*T) (id string, code int16, operations *int32)
	// hidden reports whether an entry names a topic that the caller may not describe.
	hidden  func(T) bool
	refused func(id string, err error) T
}

// describeAllowed passes the groups that the caller may describe to describe. It refuses the others, and those
// that use a topic that the caller may not describe.
func (d groupDescription[T]) describeAllowed(c *caller, ids []string, withOperations bool, describe func(ids []string) []T) []T {
	c.commits.inspected = true
	var denied []T
	groups := describe(c.authorizedGroups(opDescribe, ids, func(id string, err error) { denied = append(denied, d.refused(id, err)) }))
	for i := range groups {
		if id, code, operations := d.fields(&groups[i]); d.hidden(groups[i]) {
			groups[i] = d.refused(id, kafkaerr.New(kerr.TopicAuthorizationFailed, "the group uses a topic that %s may not describe", c.Principal))
		} else if withOperations && code == 0 {
			*operations = c.allowedOperations(auth.Group(id))
		}
	}
	return append(groups, denied...)
}

func (h *groupHandler) consumerGroupDescribe(ctx context.Context, c *caller, request *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	type entry = kmsg.ConsumerGroupDescribeResponseGroup
	description := groupDescription[entry]{
		fields:  func(g *entry) (string, int16, *int32) { return g.Group, g.ErrorCode, &g.AuthorizedOperations },
		hidden:  func(g entry) bool { return slices.ContainsFunc(g.Members, c.usesHiddenTopic) },
		refused: group.RefusedConsumerGroup,
	}
	groups := description.describeAllowed(c, request.Groups, request.IncludeAuthorizedOperations, func(ids []string) []entry {
		request.Groups = ids
		return h.groups.ConsumerGroupDescribe(ctx, request).Groups
	})
	return &kmsg.ConsumerGroupDescribeResponse{Groups: groups}
}

// usesHiddenTopic reports whether describing a member would name a topic that the caller may not describe.
func (c *caller) usesHiddenTopic(member kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
	assigned := slices.Concat(member.Assignment.TopicPartitions, member.TargetAssignment.TopicPartitions)
	return slices.ContainsFunc(member.SubscribedTopics, c.hidesTopic) ||
		slices.ContainsFunc(assigned, func(t kmsg.AssignmentTopicPartition) bool { return c.hidesTopic(t.Topic) })
}

func (h *groupHandler) deleteGroups(ctx context.Context, c *caller, request *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	var denied []kmsg.DeleteGroupsResponseGroup
	refuse := func(id string, err error) {
		denied = append(denied, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
	}
	request.Groups = c.beginGroupDeletions(ctx, h.groups, c.authorizedGroups(opDelete, request.Groups, refuse), refuse)
	response := h.groups.DeleteGroups(ctx, request)
	response.Groups = append(response.Groups, denied...)
	return response
}
