package status

import (
	"slices"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// Partitions describes every partition of the topics.
func (v View) Partitions(sizes decide.ReplicaSizes, topics []*metadata.Topic) admin.Partitions {
	result := admin.Partitions{Doubts: v.doubts(sizes)}
	for broker := range v.Image.Brokers() {
		result.Brokers = append(result.Brokers, broker.ID)
	}
	for _, topic := range topics {
		described := admin.TopicPartitions{Name: topic.Name}
		for p := range v.Image.PartitionsOf(topic.ID) {
			partition := replicationOf(p)
			partition.Bytes = slices.Repeat([]int64{admin.Unknown}, len(p.Replicas))
			for i, id := range p.Replicas {
				if broker := v.Image.Broker(id); broker == nil || broker.State == metadata.Fenced || p.IsOffline(id) {
					partition.Offline = append(partition.Offline, id)
				} else if bytes, known := sizes[id][p.Key]; known {
					partition.Bytes[i] = bytes
				}
			}
			described.Partitions = append(described.Partitions, partition)
		}
		result.Topics = append(result.Topics, described)
	}
	return result
}

// replicationOf returns as much of a partition as its conditions depend on.
func replicationOf(p *metadata.Partition) admin.Partition {
	partition := admin.Partition{Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR, MinISR: p.MinISR}
	if p.Reassignment != nil {
		partition.From, partition.To = p.OriginalReplicas(), p.TargetReplicas()
	}
	return partition
}

// doubts takes a broker that was asked for its sizes, and gave none, to be silent.
func (v View) doubts(sizes decide.ReplicaSizes) admin.Doubts {
	doubts := admin.Doubts{NoController: v.Controller == metadata.NoBroker}
	for b := range v.Image.Brokers() {
		if own, asked := sizes[b.ID]; asked && own == nil && b.State != metadata.Fenced && b.ID != v.Self {
			doubts.Silent = append(doubts.Silent, b.ID)
		}
	}
	doubts.NoController = doubts.NoController || slices.Contains(doubts.Silent, v.Controller)
	return doubts
}
