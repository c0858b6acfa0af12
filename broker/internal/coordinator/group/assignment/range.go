package assignment

import "github.com/ikada-io/ikada/metadata"

// Range splits each topic into consecutive ranges of partitions, one for each subscriber in member
// order. Topics with the same partition count and subscribers are split in the same way, which
// applications that join topics by key rely on.
func Range(spec GroupSpec) []Set {
	subscribers := spec.subscriberCounts()
	served := make([]int32, len(spec.Topics))
	keys := make([][]metadata.TopicIDPartition, len(spec.Members))
	for i, member := range spec.Members {
		for _, t := range spec.Subscriptions[member.Subscription] {
			topic := spec.Topics[t]
			share, extra := topic.PartitionCount/subscribers[t], topic.PartitionCount%subscribers[t]
			start := func(rank int32) int32 { return rank*share + min(rank, extra) }
			for index := start(served[t]); index < start(served[t]+1); index++ {
				keys[i] = append(keys[i], metadata.TopicIDPartition{Topic: topic.ID, Partition: index})
			}
			served[t]++
		}
	}
	return newSets(keys)
}
