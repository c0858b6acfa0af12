package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// OffsetCommit stores offsets, and returns once their records are below the high watermark.
func (c *Coordinator) OffsetCommit(ctx context.Context, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	commit := machine.NewCommit(req, c.image())
	return commit.Response(c.do(ctx, req.Group, func(step *machine.Step) error { return step.OffsetCommit(commit) }))
}

// OffsetDelete deletes the offsets of topics that no member subscribes to (KIP-496).
func (c *Coordinator) OffsetDelete(ctx context.Context, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	topics, err := doWithResult(ctx, c, req.Group, func(step *machine.Step) ([]kmsg.OffsetDeleteResponseTopic, error) {
		return step.OffsetDelete(req)
	})
	return &kmsg.OffsetDeleteResponse{Version: req.Version, ErrorCode: kafkaerr.Code(err), Topics: topics}
}
