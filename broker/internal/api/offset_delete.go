package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) offsetDelete(ctx context.Context, request *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	return s.Groups.OffsetDelete(ctx, request)
}
