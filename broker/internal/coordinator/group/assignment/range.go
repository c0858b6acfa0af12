package assignment

import "github.com/ikada-io/ikada/metadata"

// Range cuts each topic into consecutive runs, one per subscriber in member order. Topics with
// the same partition count and subscribers are cut alike, which joins on their keys rely on.
func Range(p GroupSpec) []Set {
	subscribers := p.subscriberCounts()
	served := make([]int32, len(p.Topics))
	keys := make([][]metadata.TopicIDPartition, len(p.Members))
	for i, member := range p.Members {
		for _, t := range p.Subscriptions[member.Subscription] {
			topic := p.Topics[t]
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
