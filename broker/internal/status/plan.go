package status

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// Plan computes the reassignments that meet a request, and what they do to each broker's load.
func Plan(image *metadata.Image, sizes decide.ReplicaSizes, asked admin.PlanRequest) (admin.Plan, error) {
	plan := admin.Plan{Reassignments: []admin.Reassignment{}}
	goal, err := toPlanRequest(image, asked)
	if err != nil {
		return plan, err
	}
	before := loads{}
	for p := range image.Partitions() {
		before.add(p.TargetReplicas(), sizes.Of(p), 1)
	}
	after := maps.Clone(before)
	for _, planned := range decide.Plan(image, sizes, goal) {
		move := admin.Reassignment{Topic: planned.Partition.Topic, Partition: planned.Partition.Partition, From: planned.From, To: planned.Target}
		size := sizes.Of(image.Partition(metadata.TopicIDPartition{Topic: image.TopicNamed(move.Topic).ID, Partition: move.Partition}))
		for _, id := range move.To {
			if !slices.Contains(move.From, id) {
				move.Bytes += size
			}
		}
		after.add(move.From, size, -1)
		after.add(move.To, size, 1)
		plan.Reassignments, plan.Bytes = append(plan.Reassignments, move), plan.Bytes+move.Bytes
	}
	for broker := range image.Brokers() {
		plan.Brokers = append(plan.Brokers, admin.BrokerLoadChange{ID: broker.ID, Rack: broker.Rack, Before: before[broker.ID], After: after[broker.ID]})
	}
	return plan, nil
}

func toPlanRequest(image *metadata.Image, goal admin.PlanRequest) (decide.PlanRequest, error) {
	factor := goal.Topic != "" || goal.ReplicationFactor != 0
	switch {
	case factor && len(goal.Drain) > 0:
		return decide.PlanRequest{}, kafkaerr.New(kerr.InvalidRequest, "a plan changes a replication factor or drains brokers, not both")
	case factor:
		return decide.ReplicationFactorRequest(image, goal.Topic, goal.ReplicationFactor)
	case len(goal.Drain) > 0:
		return decide.DrainRequest(image, slices.Compact(slices.Sorted(slices.Values(goal.Drain))))
	}
	return decide.PlanRequest{Rebalance: true}, nil
}

// loads is the load of each broker, by ID.
type loads map[int32]admin.Load

func (l loads) add(replicas []int32, bytes int64, sign int) {
	for position, id := range replicas {
		load := l[id]
		load.Replicas += sign
		load.Bytes += int64(sign) * bytes
		if position == 0 {
			load.Leaders += sign
		}
		l[id] = load
	}
}
