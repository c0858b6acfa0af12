package group

import (
	"context"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
)

// These are the types of package machine from which the lag of groups is sampled.
type (
	Positions = machine.Positions
	Position  = machine.Position
)

// AllPositions returns the positions of this broker's groups, in no order. It leaves out the shards that are loading.
// It does not wait for the latest commits to be replicated, so it must not be the source of offsets for a client.
func (c *Coordinator) AllPositions(ctx context.Context) (all []Positions) {
	for _, partition := range c.runtime.Partitions() {
		if s, err := c.runtime.At(ctx, partition); err == nil {
			_, _ = s.step(func(step *machine.Step) { all = append(all, step.Positions(nil)...) }) // It fails only after a resignation.
		}
	}
	return all
}

// PositionsOf is AllPositions for one group. The result is empty if the group does not exist.
func (c *Coordinator) PositionsOf(ctx context.Context, id string) ([]Positions, error) {
	return doWithResult(ctx, c, id, func(step *machine.Step) ([]Positions, error) { return step.Positions(&id), nil })
}
