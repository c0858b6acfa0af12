package decide

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/balance"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// PlanRequest says what Plan should achieve. The zero value gives an empty plan.
type PlanRequest struct {
	// Rebalance allows reassignments whose only purpose is to even out the brokers' load.
	Rebalance bool
	// Evict lists the brokers to move all replicas away from.
	Evict []int32
	// Decommission says that the evicted brokers are leaving for good. Topics whose replication factor
	// grew with the cluster may then shrink with it.
	Decommission bool
	// ReplicationFactors gives topics a new replication factor.
	ReplicationFactors map[metadata.TopicID]int
}

// ReplicaSizes holds the size in bytes of each replica, by broker ID. A broker that did not answer
// has a nil map, and one that was not asked has none.
type ReplicaSizes map[int32]map[metadata.TopicIDPartition]int64

// Of returns the size of a partition's largest replica.
func (s ReplicaSizes) Of(partition *metadata.Partition) (bytes int64) {
	for _, id := range partition.Replicas {
		bytes = max(bytes, s[id][partition.Key])
	}
	return bytes
}

// Plan returns the reassignments that fulfil a request, ordered by topic and partition. It treats
// reassignments in progress as complete. Package balance chooses the brokers.
func Plan(image *metadata.Image, sizes ReplicaSizes, request PlanRequest) []Reassignment {
	var cluster balance.Cluster
	for broker := range image.Brokers() {
		role := balance.Open
		if slices.Contains(request.Evict, broker.ID) {
			role = balance.Evicted
		} else if !acceptsReplicas(broker) {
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
			if partition.Reassignment == nil { // A new factor would replace the reassignment in progress.
				factor = cmp.Or(request.ReplicationFactors[topic.ID], factor)
			}
			if request.Decommission && len(except(target, request.Evict)) < len(target) {
				factor = min(factor, max(len(except(remaining, request.Evict)), lowestFactor(image, topic, partition)))
			}
			reassignments = append(reassignments, Reassignment{Partition: TopicPartition{topic.Name, partition.Key.Partition}, From: target, drain: request.Decommission})
			cluster.Partitions = append(cluster.Partitions, balance.Partition{
				Topic: number, Replicas: target, Factor: factor, Lagging: except(target, partition.ISR), Bytes: sizes.Of(partition),
				Pinned: partition.Reassignment != nil || partition.Leader == metadata.NoBroker,
			})
		}
	}
	plan := cluster.Repair
	if request.Rebalance {
		plan = cluster.Rebalance
	}
	for i, target := range plan() {
		reassignments[i].Target = target
	}
	return slices.DeleteFunc(reassignments, func(reassignment Reassignment) bool { return slices.Equal(reassignment.From, reassignment.Target) })
}

// ReplicationFactorRequest returns the request that changes a topic's replication factor. It fails if
// there are too few brokers, or if the change would replace a reassignment in progress.
func ReplicationFactorRequest(image *metadata.Image, name string, factor int) (PlanRequest, error) {
	topic, refused := findTopic(image, TopicRef{Name: name})
	if refused != nil {
		return PlanRequest{}, refused
	}
	if factor < 1 {
		return PlanRequest{}, kafkaerr.New(kerr.InvalidReplicationFactor, "the replication factor must be at least 1, not %d", factor)
	}
	available := availableBrokers(image)
	for partition := range image.PartitionsOf(topic.ID) {
		if partition.Reassignment != nil && len(partition.TargetReplicas()) != factor {
			return PlanRequest{}, kafkaerr.New(kerr.ReassignmentInProgress, "partition %d is moving to %v; wait for that, or cancel it with 'ikada reassign cancel'",
				partition.Key.Partition, partition.TargetReplicas())
		}
		if possible := len(available) + len(except(partition.TargetReplicas(), available)); factor > possible {
			return PlanRequest{}, kafkaerr.New(kerr.InvalidReplicationFactor, "a replication factor of %d needs as many brokers, but only %d can hold a replica now", factor, possible)
		}
	}
	return PlanRequest{ReplicationFactors: map[metadata.TopicID]int{topic.ID: factor}}, nil
}

// DrainRequest returns the request that empties brokers for decommissioning. It fails if too few
// brokers would be left for some topic's replication factor, or if a quorum recovery waits for their logs.
func DrainRequest(image *metadata.Image, ids []int32) (PlanRequest, error) {
	for _, id := range ids {
		if image.Broker(id) == nil {
			return PlanRequest{}, notRegistered(id)
		}
		if err := checkLogsReported(image, image.Broker(id)); err != nil {
			return PlanRequest{}, err
		}
	}
	left := len(except(NonDrainingBrokers(image), ids))
	if left == 0 {
		return PlanRequest{}, kafkaerr.New(kerr.InvalidRequest, "no broker would be left")
	}
	for partition := range image.Partitions() {
		if topic := image.Topic(partition.Key.Topic); lowestFactor(image, topic, partition) > left {
			return PlanRequest{}, kafkaerr.New(kerr.InvalidReplicationFactor, "topic %s has %d replicas, and only %d brokers would be left; "+
				"add a broker or lower its replication factor first", topic.Name, len(partition.TargetReplicas()), left)
		}
	}
	return PlanRequest{Evict: ids, Decommission: true}, nil
}
