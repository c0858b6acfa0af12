package controller

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/balance"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// PlanRequest says what to plan. With nothing set, no partition moves.
type PlanRequest struct {
	// Rebalance allows the moves that only serve balance.
	Rebalance bool
	// Evict names the brokers that are to lose their replicas.
	Evict []int32
	// Decommission says that they will not be back, so that the topics which grow with the cluster may shrink with it.
	Decommission bool
	// ReplicationFactors holds the topics that are to have another replication factor.
	ReplicationFactors map[metadata.TopicID]int
}

var catchUpOp = define("catch-up", caller, func(*Draft, None) (None, error) { return None{}, nil })

// CatchUp returns once this node has applied all that the controller had decided. A plan made
// without it could take a move that another broker has reported as done for one in progress.
func (c *Client) CatchUp(ctx context.Context) error {
	_, err := catchUpOp.call(ctx, c, None{})
	return err
}

// Plan gives the moves that reach a goal, by topic and partition. It takes those in progress as done.
func Plan(image *metadata.Image, sizes ReplicaSizes, goal PlanRequest) []Reassignment {
	var cluster balance.Cluster
	for broker := range image.Brokers() {
		role := balance.Open
		if slices.Contains(goal.Evict, broker.ID) {
			role = balance.Evicted
		} else if broker.State != metadata.Live || broker.Draining {
			role = balance.Closed
		}
		cluster.Brokers = append(cluster.Brokers, balance.Broker{ID: broker.ID, Rack: broker.Rack, Role: role})
	}
	var reassignments []Reassignment
	remaining := NonDrainingBrokers(image)
	for number, topic := range slices.Collect(image.Topics()) {
		for partition := range image.PartitionsOf(topic.ID) {
			target := partition.TargetReplicas()
			factor := len(target)
			if partition.Reassignment == nil { // A new factor would replace a move that someone else has started.
				factor = cmp.Or(goal.ReplicationFactors[topic.ID], factor)
			}
			if goal.Decommission && len(except(target, goal.Evict)) < len(target) {
				factor = min(factor, max(len(except(remaining, goal.Evict)), lowestFactor(topic, partition)))
			}
			reassignments = append(reassignments, Reassignment{Partition: TopicPartition{topic.Name, partition.Key.Partition}, From: target, drain: goal.Decommission})
			cluster.Partitions = append(cluster.Partitions, balance.Partition{
				Topic: number, Replicas: target, Factor: factor, Lagging: except(target, partition.ISR), Bytes: sizes.Of(partition),
				Pinned: partition.Reassignment != nil || partition.Leader == metadata.NoBroker,
			})
		}
	}
	plan := cluster.Repair
	if goal.Rebalance {
		plan = cluster.Rebalance
	}
	for i, target := range plan() {
		reassignments[i].Target = target
	}
	return slices.DeleteFunc(reassignments, func(reassignment Reassignment) bool { return slices.Equal(reassignment.From, reassignment.Target) })
}

// NonDrainingBrokers lists the brokers that are not draining, whether or not they run.
func NonDrainingBrokers(image *metadata.Image) (ids []int32) {
	for broker := range image.Brokers() {
		if !broker.Draining {
			ids = append(ids, broker.ID)
		}
	}
	return ids
}

// ReplicationFactorRequest refuses a factor that the live brokers cannot give the topic, or that would replace a move.
func ReplicationFactorRequest(image *metadata.Image, name string, factor int) (PlanRequest, error) {
	topic, refused := findTopic(image, TopicRef{Name: name})
	if refused != nil {
		return PlanRequest{}, refused
	}
	if factor < 1 {
		return PlanRequest{}, kafkaerr.New(kerr.InvalidReplicationFactor, "the replication factor must be at least 1, not %d", factor)
	}
	open := filter(NonDrainingBrokers(image), (&Draft{image: image}).IsLive)
	for partition := range image.PartitionsOf(topic.ID) {
		if partition.Reassignment != nil && len(partition.TargetReplicas()) != factor {
			return PlanRequest{}, kafkaerr.New(kerr.ReassignmentInProgress, "partition %d is moving to %v; wait for that, or cancel it with 'ikada reassign cancel'",
				partition.Key.Partition, partition.TargetReplicas())
		}
		if possible := len(open) + len(except(partition.TargetReplicas(), open)); factor > possible {
			return PlanRequest{}, kafkaerr.New(kerr.InvalidReplicationFactor, "a replication factor of %d needs as many brokers, but only %d can hold a replica now", factor, possible)
		}
	}
	return PlanRequest{ReplicationFactors: map[metadata.TopicID]int{topic.ID: factor}}, nil
}

// DrainRequest refuses to drain brokers without which some topic could not keep its factor.
func DrainRequest(image *metadata.Image, ids []int32) (PlanRequest, error) {
	for _, id := range ids {
		if image.Broker(id) == nil {
			return PlanRequest{}, notRegistered(id)
		}
	}
	left := len(except(NonDrainingBrokers(image), ids))
	if left == 0 {
		return PlanRequest{}, kafkaerr.New(kerr.InvalidRequest, "no broker would be left")
	}
	for partition := range image.Partitions() {
		if topic := image.Topic(partition.Key.Topic); lowestFactor(topic, partition) > left {
			return PlanRequest{}, kafkaerr.New(kerr.InvalidReplicationFactor, "topic %s has %d replicas, and only %d brokers would be left; "+
				"add a broker or lower its replication factor first", topic.Name, len(partition.TargetReplicas()), left)
		}
	}
	return PlanRequest{Evict: ids, Decommission: true}, nil
}

func notRegistered(id int32) error {
	return kafkaerr.New(kerr.BrokerIDNotRegistered, "no broker with the ID %d is registered", id)
}
