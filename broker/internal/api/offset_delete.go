package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) offsetDelete(ctx context.Context, request *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	if err := s.authorize(opDelete, auth.Group(request.Group)); err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: kafkaerr.Code(err)}
	}
	var denied []kmsg.OffsetDeleteResponseTopic
	request.Topics = filterAllowed(request.Topics, func(t kmsg.OffsetDeleteRequestTopic) error {
		return s.authorize(opRead, auth.Topic(t.Topic))
	}, func(t kmsg.OffsetDeleteRequestTopic, err error) {
		result := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			result.Partitions = append(result.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: kafkaerr.Code(err)})
		}
		denied = append(denied, result)
	})
	response := s.Groups.OffsetDelete(ctx, request)
	if response.ErrorCode == 0 {
		response.Topics = append(response.Topics, denied...)
	}
	return response
}
