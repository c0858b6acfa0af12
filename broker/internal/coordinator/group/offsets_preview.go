package group

import (
	"context"
	"iter"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
)

// Offsets holds an offset for each of some partitions.
type Offsets = machine.Offsets

// IsNonMemberCommit reports whether a commit comes from no member of its group.
func IsNonMemberCommit(req *kmsg.OffsetCommitRequest) bool { return machine.IsNonMemberCommit(req) }

// Offsets returns a group's committed offsets or, for a share group, its start offsets.
func (c *Coordinator) Offsets(ctx context.Context, id string) (Offsets, error) {
	return doWithResult(ctx, c, id, func(step *machine.Step) (Offsets, error) { return step.Offsets(id), nil })
}

// ReviewedOffsetCommit is OffsetCommit for a non-member. It first passes the offsets to review, and stores them only if
// that returns nil. preview returns the offsets that they would replace, or the error with which they would be refused.
func (c *Coordinator) ReviewedOffsetCommit(
	ctx context.Context, req *kmsg.OffsetCommitRequest, review func(asked Offsets, preview func() (Offsets, error)) error,
) *kmsg.OffsetCommitResponse {
	commit := machine.NewCommit(req, c.image())
	err := review(commit.Offsets(), func() (Offsets, error) {
		return doWithResult(ctx, c, req.Group, func(step *machine.Step) (Offsets, error) { return step.PreviewCommit(commit) })
	})
	if err == nil {
		err = c.do(ctx, req.Group, func(step *machine.Step) error { return step.OffsetCommit(commit) })
	}
	return commit.Response(err)
}

// OffsetsOfDeletable yields, once each, those of the groups that could be deleted, with their offsets. It passes each
// other one to refuse.
func (c *Coordinator) OffsetsOfDeletable(ctx context.Context, ids []string, refuse func(string, error)) iter.Seq2[string, Offsets] {
	return func(yield func(string, Offsets) bool) {
		ctx, cancel := c.withBatchDeadline(ctx)
		defer cancel()
		for _, id := range withoutRepeats(ids) {
			offsets, err := doWithResult(ctx, c, id, func(step *machine.Step) (Offsets, error) { return step.PreviewDeletion(id) })
			if err != nil {
				refuse(id, err)
			} else if !yield(id, offsets) {
				return
			}
		}
	}
}
