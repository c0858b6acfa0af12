package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) consumerGroupHeartbeat(ctx context.Context, request *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	return s.Groups.ConsumerGroupHeartbeat(ctx, s.groupClient(), request)
}
