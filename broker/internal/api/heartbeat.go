package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) heartbeat(ctx context.Context, request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	return s.Groups.Heartbeat(ctx, request)
}
