package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) offsetCommit(ctx context.Context, request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	return s.Groups.OffsetCommit(ctx, request)
}
