package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

const firstOffsetsByID = 10

func (s *connection) offsetCommit(ctx context.Context, request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	groupDenied := s.authorize(opRead, auth.Group(request.Group))
	var denied []kmsg.OffsetCommitResponseTopic
	request.Topics = filterAllowed(request.Topics, func(t kmsg.OffsetCommitRequestTopic) error {
		return cmp.Or(groupDenied, s.authorizeTopic(opRead, t.Topic, t.TopicID, request.Version >= firstOffsetsByID))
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
	response := s.Groups.OffsetCommit(ctx, request)
	if topics := response.Topics; len(topics) > 0 && len(topics[0].Partitions) > 0 && topics[0].Partitions[0].ErrorCode == kerr.PolicyViolation.Code {
		_ = s.warnIfOverLimit(kafkaerr.New(kerr.PolicyViolation, "there is no room for group %.300q (cluster.max.groups.per.partition)", request.Group))
	}
	response.Topics = append(response.Topics, denied...)
	return response
}
