package reassign

import (
	"context"
	"maps"
	"slices"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// targets holds the replicas that each partition will have once the reassignments in progress are
// complete.
type targets struct {
	status admin.Status
	layout operations.Layout
	moving map[operations.Partition]admin.Reassignment
}

// readTargets asks for the reassignments before the metadata. One that completes between the two
// requests is then seen as in progress, and not as a partition with both its old and its new replicas.
func readTargets(ctx context.Context, c *client.Client) (t targets, err error) {
	if t.status, err = c.Ikada.Status(ctx); err != nil {
		return t, err
	}
	t.moving = map[operations.Partition]admin.Reassignment{}
	for _, m := range t.status.Reassigning {
		t.moving[partitionOf(m.Reassignment)] = m.Reassignment
	}
	t.layout, err = c.Layout(ctx)
	return t, err
}

// of returns a partition's target replicas, or nil if the partition does not exist.
func (t targets) of(p operations.Partition) []int32 {
	if m, moving := t.moving[p]; moving {
		return m.To
	}
	return t.layout[p].Replicas
}

func (t targets) partitions() []operations.Partition {
	return slices.SortedFunc(maps.Keys(t.layout), operations.Partition.Compare)
}
