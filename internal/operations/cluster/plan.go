package cluster

import (
	"context"
	"fmt"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// DefaultThrottle is the bytes per second at which each broker sends and receives new replicas, unless the
// operator chooses another rate.
const DefaultThrottle = 50 << 20

// Move is the reassignment of one partition.
type Move struct {
	operations.Partition
	From []int32 `json:"from" doc:"The replicas before, with the preferred leader first."`
	To   []int32 `json:"to" doc:"The replicas after, with the preferred leader first."`
}

func moveOf(m admin.Reassignment) Move {
	return Move{operations.Partition{Topic: m.Topic, Index: m.Partition}, m.From, m.To}
}

// Plan lists the reassignments that meet a goal, and what they do to each broker.
type Plan struct {
	Moves   []PlannedMove `json:"moves"`
	Bytes   int64         `json:"bytes" doc:"How much must be copied in all."`
	Brokers []LoadChange  `json:"brokers"`
}

// PlannedMove is one reassignment of a Plan.
type PlannedMove struct {
	Move
	Bytes int64 `json:"bytes" doc:"How much must be copied."`
}

// LoadChange is what a Plan does to one broker. It counts preferred leaders as leaders.
type LoadChange struct {
	ID     int32  `json:"id"`
	Rack   string `json:"rack"`
	Before Load   `json:"before"`
	After  Load   `json:"after"`
}

// Load is the number of replicas, leaders and bytes on one broker.
type Load struct {
	Replicas int   `json:"replica_count"`
	Leaders  int   `json:"leader_count"`
	Bytes    int64 `json:"bytes"`
}

// Reassignments returns what Start takes to carry the plan out.
func (p Plan) Reassignments() []Move {
	moves := make([]Move, len(p.Moves))
	for i, m := range p.Moves {
		moves[i] = m.Move
	}
	return moves
}

// PlanFor computes the reassignments that meet a goal, and starts none.
func PlanFor(ctx context.Context, c *operations.Cluster, goal admin.PlanRequest) (Plan, error) {
	planned, err := c.Ikada.Plan(ctx, goal)
	if err != nil {
		return Plan{}, fmt.Errorf("cannot plan the reassignments: %w", err)
	}
	return planOf(planned), nil
}

func planOf(planned admin.Plan) Plan {
	plan := Plan{Moves: []PlannedMove{}, Bytes: planned.Bytes, Brokers: []LoadChange{}}
	for _, m := range planned.Reassignments {
		plan.Moves = append(plan.Moves, PlannedMove{moveOf(m), m.Bytes})
	}
	for _, b := range planned.Brokers {
		plan.Brokers = append(plan.Brokers, LoadChange{b.ID, b.Rack, Load(b.Before), Load(b.After)})
	}
	return plan
}

// Start begins reassignments, which the cluster completes even if the caller goes away. It is refused if a
// partition no longer has the replicas that its Move starts from. The throttle is in bytes per second, and 0
// is no limit.
func Start(ctx context.Context, c *operations.Cluster, moves []Move, throttle int64) error {
	request := admin.ReassignRequest{Throttle: throttle}
	for _, m := range moves {
		request.Reassignments = append(request.Reassignments, admin.Reassignment{Topic: m.Topic, Partition: m.Index, From: m.From, To: m.To})
	}
	return c.Ikada.Reassign(ctx, request)
}
