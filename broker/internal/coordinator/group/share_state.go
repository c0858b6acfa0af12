package group

import (
	"context"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// These are the types of package machine with which the leaders of share partitions store their state.
type (
	ShareStateRequest = machine.ShareStateRequest
	ShareStateUpdate  = machine.ShareStateUpdate
	ShareStateResult  = machine.ShareStateResult
)

// MaxIDBytes is the length of the longest group ID.
const MaxIDBytes = machine.MaxGroupIDBytes

// ShareStates holds the stored state of a group's share partitions.
type ShareStates = map[metadata.TopicIDPartition]record.ShareState

// UpdateShareState stores or claims the state of share partitions, and returns once that is committed.
func (c *Coordinator) UpdateShareState(ctx context.Context, req ShareStateRequest) ([]ShareStateResult, error) {
	return doWithResult(ctx, c, req.Group, func(step *machine.Step) ([]ShareStateResult, error) { return step.UpdateShareState(req), nil })
}

// ShareStates returns the state of each of a group's share partitions. It is empty for an unknown group,
// and for one of another type.
func (c *Coordinator) ShareStates(ctx context.Context, id string) (ShareStates, error) {
	return doWithResult(ctx, c, id, func(step *machine.Step) (ShareStates, error) { return step.ShareStates(id), nil })
}

// ResetShareOffsets sets start offsets of an empty share group. See machine.Step.ResetShareOffsets.
func (c *Coordinator) ResetShareOffsets(ctx context.Context, id string, offsets map[metadata.TopicIDPartition]int64) error {
	return c.do(ctx, id, func(step *machine.Step) error { return step.ResetShareOffsets(id, offsets) })
}

// DeleteShareOffsets deletes an empty share group's state of some topics, and returns those that had any.
func (c *Coordinator) DeleteShareOffsets(ctx context.Context, id string, topics map[metadata.TopicID]bool) (map[metadata.TopicID]bool, error) {
	return doWithResult(ctx, c, id, func(step *machine.Step) (map[metadata.TopicID]bool, error) {
		return step.DeleteShareOffsets(id, topics)
	})
}
