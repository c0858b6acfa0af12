package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// lookUp finds a broker, without sizes.
func lookUp(ctx context.Context, c *operations.Cluster, id int32) (admin.Status, admin.Broker, error) {
	s, err := c.Ikada.QuickStatus(ctx)
	if err != nil {
		return s, admin.Broker{}, err
	}
	b, err := operations.Registered(s, id)
	return s, b, err
}

// PlanDecommission shows what decommissioning a broker would move, with warnings of what would hold it up.
func PlanDecommission(ctx context.Context, c *operations.Cluster, id int32) (plan Plan, warnings []error, err error) {
	s, b, err := lookUp(ctx, c, id)
	if err != nil {
		return plan, nil, err
	}
	if b.State == operations.Fenced {
		warnings = append(warnings, fmt.Errorf("broker %d is down, and what it alone holds cannot move; if it will not be back, use 'ikada broker remove %[1]d'", id))
	}
	planned, err := c.Ikada.Plan(ctx, admin.PlanRequest{Drain: []int32{id}})
	if err != nil {
		return plan, warnings, fmt.Errorf("cannot decommission broker %d: %w", id, err)
	}
	if earlier := slices.DeleteFunc(InProgress(s, nil), func(m Move) bool { return !m.involves(id) }); len(earlier) > 0 && !b.Draining {
		warnings = append(warnings, fmt.Errorf("the drain waits for %d earlier reassignment(s) that involve broker %d, such as that of %s; "+
			"they keep their own throttle, and 'ikada reassign' changes or cancels them", len(earlier), id, earlier[0].Partition))
	}
	return planOf(planned), warnings, nil
}

// Decommission marks a broker as draining. The controller then moves its replicas and its vote to others
// and removes it, and its process exits. A repeat sets a new throttle.
func Decommission(ctx context.Context, c *operations.Cluster, id int32, throttle int64) error {
	if err := c.Ikada.Decommission(ctx, admin.DecommissionRequest{Broker: id, Throttle: throttle}); err != nil {
		return fmt.Errorf("cannot decommission broker %d: %w", id, err)
	}
	return nil
}

// CancelDecommission stops draining a broker, and returns it. Replicas that have already moved do not move back.
func CancelDecommission(ctx context.Context, c *operations.Cluster, id int32) (Broker, error) {
	if _, b, err := lookUp(ctx, c, id); err != nil {
		return Broker{}, err
	} else if !b.Draining {
		return Broker{}, operations.Conflict("broker %d is not being decommissioned", id)
	}
	if err := c.Ikada.Decommission(ctx, admin.DecommissionRequest{Broker: id, Cancel: true}); err != nil {
		return Broker{}, fmt.Errorf("cannot stop draining broker %d: %w", id, err)
	}
	s, err := c.Ikada.Status(ctx)
	if err != nil {
		return Broker{}, err
	}
	b, err := operations.Registered(s, id)
	return brokerOf(s, b), err
}

// Remove removes a dead broker, and returns the reassignments that replace its replicas. Without acceptLoss, a
// removal that may lose records is refused with POLICY_VIOLATION.
func Remove(ctx context.Context, c *operations.Cluster, id int32, throttle int64, acceptLoss bool) (moves []Move, err error) {
	before, err := ReadTargets(ctx, c)
	if err == nil {
		_, err = operations.Registered(before.status, id)
	}
	if err != nil {
		return nil, err
	}
	if err := c.Ikada.Remove(ctx, admin.RemoveBrokerRequest{Broker: id, Throttle: throttle, AcceptLoss: acceptLoss}); err != nil {
		return nil, fmt.Errorf("cannot remove broker %d: %w", id, err)
	}
	after, err := ReadTargets(ctx, c)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("broker %d is removed", id), err)
	}
	for _, p := range before.Partitions() {
		if from := before.layout[p].Replicas; slices.Contains(from, id) {
			if earlier, moving := before.moving[p]; moving {
				from = earlier.From
			}
			moves = append(moves, Move{p, from, after.Of(p)})
		}
	}
	return moves, nil
}
