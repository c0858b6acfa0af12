package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// firstOffsetsByID is the first version of OffsetCommit and OffsetFetch that names topics by their IDs.
const firstOffsetsByID = 10

func (h *groupHandler) offsetCommit(ctx context.Context, c *caller, request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	groupDenied := c.authorize(opRead, auth.Group(request.Group))
	var denied []kmsg.OffsetCommitResponseTopic
	request.Topics = filterAllowed(request.Topics, func(t kmsg.OffsetCommitRequestTopic) error {
		return cmp.Or(groupDenied, c.authorizeTopic(opRead, t.Topic, t.TopicID, request.Version >= firstOffsetsByID))
	}, func(t kmsg.OffsetCommitRequestTopic, err error) {
		result := kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			result.Partitions = append(result.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: kafkaerr.Code(err)})
		}
		denied = append(denied, result)
	})
	if groupDenied != nil {
		return &kmsg.OffsetCommitResponse{Topics: denied}
	}
	response := c.commitOffsets(ctx, h.groups, request)
	if topics := response.Topics; len(topics) > 0 && len(topics[0].Partitions) > 0 && topics[0].Partitions[0].ErrorCode == kerr.PolicyViolation.Code {
		_ = c.warnIfOverLimit(kafkaerr.New(kerr.PolicyViolation, "there is no room for group %.300q (cluster.max.groups.per.partition)", request.Group))
	}
	response.Topics = append(response.Topics, denied...)
	return response
}

func (h *groupHandler) offsetFetch(ctx context.Context, c *caller, request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	return h.groups.OffsetFetch(ctx, request, group.OffsetAuthorizer{
		Group: func(id string) error { return c.authorize(opDescribe, auth.Group(id)) },
		Topic: func(name string, id metadata.TopicID) error {
			return c.authorizeTopic(opDescribe, name, id, request.Version >= firstOffsetsByID)
		},
		Hides: c.hidesTopic,
	})
}

func (h *groupHandler) offsetDelete(ctx context.Context, c *caller, request *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	if err := c.authorize(opDelete, auth.Group(request.Group)); err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: kafkaerr.Code(err)}
	}
	var denied []kmsg.OffsetDeleteResponseTopic
	request.Topics = filterAllowed(request.Topics, func(t kmsg.OffsetDeleteRequestTopic) error {
		return c.authorize(opRead, auth.Topic(t.Topic))
	}, func(t kmsg.OffsetDeleteRequestTopic, err error) {
		result := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			result.Partitions = append(result.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: kafkaerr.Code(err)})
		}
		denied = append(denied, result)
	})
	if err := c.beginOffsetDeletion(ctx, h.groups, request); err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: kafkaerr.Code(err)}
	}
	response := h.groups.OffsetDelete(ctx, request)
	if response.ErrorCode == 0 {
		response.Topics = append(response.Topics, denied...)
	}
	return response
}
