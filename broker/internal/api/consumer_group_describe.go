package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) consumerGroupDescribe(ctx context.Context, request *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	refused := func(id string, err error) kmsg.ConsumerGroupDescribeResponseGroup {
		group := kmsg.NewConsumerGroupDescribeResponseGroup()
		group.Group, group.ErrorCode, group.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
		return group
	}
	var denied []kmsg.ConsumerGroupDescribeResponseGroup
	request.Groups = s.authorizedGroups(opDescribe, request.Groups, func(id string, err error) { denied = append(denied, refused(id, err)) })
	response := s.Groups.ConsumerGroupDescribe(ctx, request)
	for i, described := range response.Groups {
		if slices.ContainsFunc(described.Members, s.usesHiddenTopic) {
			response.Groups[i] = refused(described.Group,
				kafkaerr.New(kerr.TopicAuthorizationFailed, "the group uses a topic that %s may not describe", s.caller.Principal))
		} else if request.IncludeAuthorizedOperations && described.ErrorCode == 0 {
			response.Groups[i].AuthorizedOperations = s.allowedOperations(auth.Group(described.Group))
		}
	}
	response.Groups = append(response.Groups, denied...)
	return response
}

func (s *connection) usesHiddenTopic(member kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
	assigned := slices.Concat(member.Assignment.TopicPartitions, member.TargetAssignment.TopicPartitions)
	return slices.ContainsFunc(member.SubscribedTopics, s.hidesTopic) ||
		slices.ContainsFunc(assigned, func(t kmsg.AssignmentTopicPartition) bool { return s.hidesTopic(t.Topic) })
}
