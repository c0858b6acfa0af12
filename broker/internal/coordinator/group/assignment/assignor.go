// Package assignment divides partitions among the members of a consumer group.
package assignment

import "github.com/ikada-io/ikada/metadata"

// GroupSpec is what an assignor decides on. Members that subscribe alike share one subscription, so
// that the usual group costs members plus partitions, not their product.
type GroupSpec struct {
	Topics []*metadata.Topic
	// Subscriptions holds sets of indexes into Topics. Each has at least one member.
	Subscriptions [][]int
	// Members come in an order that survives the restart of a static member.
	Members []Member
}

// Member is one member of a Problem.
type Member struct {
	// Subscription is an index into Problem.Subscriptions.
	Subscription int
	// Previous is the member's last assignment. Those of different members do not overlap.
	Previous Set
}

// Assignor gives each partition of each subscribed topic to one of its subscribers. The result
// has one Set per member, in order.
type Assignor func(GroupSpec) []Set

// Assignors are the assignors by the names that clients ask for.
var Assignors = map[string]Assignor{"uniform": Uniform, "range": Range}

func newSets(keys [][]metadata.TopicIDPartition) []Set {
	sets := make([]Set, len(keys))
	for member := range keys {
		sets[member] = NewSet(keys[member])
	}
	return sets
}

// subscriberCounts counts the members that subscribe to each topic.
func (p GroupSpec) subscriberCounts() []int32 {
	members := make([]int32, len(p.Subscriptions))
	for _, member := range p.Members {
		members[member.Subscription]++
	}
	counts := make([]int32, len(p.Topics))
	for subscription, topics := range p.Subscriptions {
		for _, topic := range topics {
			counts[topic] += members[subscription]
		}
	}
	return counts
}
