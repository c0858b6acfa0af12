package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Targets holds the replicas that each partition will have once the reassignments in progress are complete.
type Targets struct {
	status admin.Status
	layout operations.Layout
	moving map[operations.Partition]Move
}

// ReadTargets asks for the reassignments before the metadata. One that completes between the two
// requests is then seen as in progress, and not as a partition with both its old and its new replicas.
func ReadTargets(ctx context.Context, c *operations.Cluster) (t Targets, err error) {
	if t.status, err = c.Ikada.QuickStatus(ctx); err != nil {
		return t, err
	}
	t.moving = map[operations.Partition]Move{}
	for _, m := range t.status.Reassigning {
		move := moveOf(m.Reassignment)
		t.moving[move.Partition] = move
	}
	t.layout, err = c.Layout(ctx)
	return t, err
}

// Of returns a partition's target replicas, or nil if the partition does not exist.
func (t Targets) Of(p operations.Partition) []int32 {
	if m, moving := t.moving[p]; moving {
		return m.To
	}
	return t.layout[p].Replicas
}

// Partitions lists them all, in order.
func (t Targets) Partitions() []operations.Partition {
	return slices.SortedFunc(maps.Keys(t.layout), operations.Partition.Compare)
}

// MoveTo returns the Move that gives a partition the replicas, which may be one that is in progress. It returns
// none if the partition is in place.
func (t Targets) MoveTo(ctx context.Context, c *operations.Cluster, p operations.Partition, replicas []int32) ([]Move, error) {
	if err := t.check(ctx, c, p, replicas); err != nil {
		return nil, fmt.Errorf("cannot move %s: %w", p, err)
	}
	if from := t.Of(p); !slices.Equal(from, replicas) {
		return []Move{{p, from, replicas}}, nil
	}
	if m, moving := t.moving[p]; moving {
		return []Move{m}, nil
	}
	return nil, nil
}

func (t Targets) check(ctx context.Context, c *operations.Cluster, p operations.Partition, replicas []int32) error {
	if t.Of(p) == nil {
		_, err := c.PartitionSet(ctx, p.Topic, p.Index)
		return cmp.Or(err, operations.Conflict("it has only just been created; try again"))
	}
	for _, id := range replicas {
		if _, err := operations.Registered(t.status, id); err != nil {
			return err
		}
	}
	return nil
}
