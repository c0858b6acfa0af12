// Package assignment has the server-side assignors: [Uniform] and [Range] for consumer groups, [Simple]
// for share groups and [Sticky] for Streams groups. Each is a pure function from a description of the
// group to one set of partitions or tasks for each member.
package assignment

import "github.com/ikada-io/ikada/metadata"

// GroupSpec is an assignor's input. Members with the same topics share one subscription, so that for
// a typical group the work grows with members plus partitions, not with their product.
type GroupSpec struct {
	Topics []*metadata.Topic
	// Subscriptions holds sets of indexes into Topics. Each has at least one member.
	Subscriptions [][]int
	// Members is in an order that does not change when a static member restarts.
	Members []Member
}

// Member is one member of a GroupSpec.
type Member struct {
	// Subscription is an index into GroupSpec.Subscriptions.
	Subscription int
	// Previous is the member's last assignment. Those of different members overlap only in a share group.
	Previous Set
}

// Assignor gives each partition of each subscribed topic to one of its subscribers. The result
// has one Set per member, in order.
type Assignor func(GroupSpec) []Set

// Assignors maps the names that clients use to the assignors of consumer groups.
var Assignors = map[string]Assignor{"uniform": Uniform, "range": Range}

func newSets(keys [][]metadata.TopicIDPartition) []Set {
	sets := make([]Set, len(keys))
	for member := range keys {
		sets[member] = NewSet(keys[member])
	}
	return sets
}

// subscriberCounts counts the members that subscribe to each topic.
func (spec GroupSpec) subscriberCounts() []int32 {
	members := make([]int32, len(spec.Subscriptions))
	for _, member := range spec.Members {
		members[member.Subscription]++
	}
	counts := make([]int32, len(spec.Topics))
	for subscription, topics := range spec.Subscriptions {
		for _, topic := range topics {
			counts[topic] += members[subscription]
		}
	}
	return counts
}

func divideUp(a, b int) int { return (a + b - 1) / b }
