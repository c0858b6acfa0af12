package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) offsetFetch(ctx context.Context, request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	return s.Groups.OffsetFetch(ctx, request)
}
