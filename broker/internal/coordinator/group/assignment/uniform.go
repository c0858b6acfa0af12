package assignment

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/ikada-io/ikada/metadata"
)

// Uniform spreads partitions evenly. In its result, no partition could move to a subscriber that has
// at least two fewer than its owner. It is also sticky: a partition stays with its previous owner
// unless balance requires a move. Among members with the same subscription, it makes the fewest moves
// possible.
func Uniform(spec GroupSpec) []Set {
	b := newBalancer(spec)
	b.assignUnowned()
	for moved := true; moved; {
		moved = b.rebalance()
	}
	keys := make([][]metadata.TopicIDPartition, len(b.owners))
	for i, o := range b.owners {
		for _, held := range o.partitions {
			keys[i] = append(keys[i], metadata.TopicIDPartition{Topic: spec.Topics[held.topic].ID, Partition: held.index})
		}
	}
	return newSets(keys)
}

// partition names a partition by its topic's index in GroupSpec.Topics.
type partition struct {
	topic int
	index int32
}

// owner is a member while its assignment is being computed. Its load is its number of partitions.
type owner struct {
	// rank is the member's index in GroupSpec.Members, and breaks ties.
	rank int
	// partitions has the most recently gained last. Those are the first to be moved again.
	partitions []partition
	// peers holds the members with the same subscription, including this one, least loaded first.
	peers *btree.BTreeG[*owner]
	// untried is the number of partitions, from the front, that the current pass has not yet tried to
	// move.
	untried int
}

func (o *owner) load() int { return len(o.partitions) }

func lessLoaded(a, b *owner) bool {
	return cmp.Or(cmp.Compare(a.load(), b.load()), cmp.Compare(a.rank, b.rank)) < 0
}

// setPartitions changes the member's partitions, and updates its position in peers.
func (o *owner) setPartitions(partitions []partition) {
	o.peers.Delete(o)
	o.partitions = partitions
	o.peers.Set(o)
}

// balancer is the working state of Uniform.
type balancer struct {
	GroupSpec
	owners []*owner
	// subscribers has, for each topic, the members of each subscription that includes it.
	subscribers [][]*btree.BTreeG[*owner]
	// owned marks, for each topic, the partitions that start with their previous owner.
	owned [][]bool
}

// newBalancer gives each member those of its previous partitions that still exist and that it still
// subscribes to.
func newBalancer(spec GroupSpec) *balancer {
	b := &balancer{GroupSpec: spec, subscribers: make([][]*btree.BTreeG[*owner], len(spec.Topics))}
	for _, topic := range spec.Topics {
		b.owned = append(b.owned, make([]bool, topic.PartitionCount))
	}
	peers := make([]*btree.BTreeG[*owner], len(spec.Subscriptions))
	allowed := make([]map[metadata.TopicID]int, len(spec.Subscriptions))
	for s, topics := range spec.Subscriptions {
		peers[s] = btree.NewBTreeGOptions(lessLoaded, btree.Options{NoLocks: true})
		allowed[s] = make(map[metadata.TopicID]int, len(topics))
		for _, t := range topics {
			allowed[s][spec.Topics[t].ID] = t
			b.subscribers[t] = append(b.subscribers[t], peers[s])
		}
	}
	for rank, member := range spec.Members {
		o := &owner{rank: rank, peers: peers[member.Subscription]}
		for _, key := range member.Previous {
			t, ok := allowed[member.Subscription][key.Topic]
			if ok && key.Partition >= 0 && key.Partition < spec.Topics[t].PartitionCount {
				b.owned[t][key.Partition] = true
				o.partitions = append(o.partitions, partition{t, key.Partition})
			}
		}
		o.peers.Set(o)
		b.owners = append(b.owners, o)
	}
	return b
}

// leastLoaded returns the topic's subscriber with the fewest partitions, or nil if it has no
// subscriber.
func (b *balancer) leastLoaded(topic int) (best *owner) {
	for _, peers := range b.subscribers[topic] {
		if o, _ := peers.Min(); best == nil || lessLoaded(o, best) {
			best = o
		}
	}
	return best
}

// assignUnowned gives each partition without an owner to the least loaded subscriber. It starts with
// the topics that have the fewest subscribers.
func (b *balancer) assignUnowned() {
	counts := b.subscriberCounts()
	var topics []int
	for t, count := range counts {
		if count > 0 {
			topics = append(topics, t)
		}
	}
	slices.SortStableFunc(topics, func(x, y int) int { return cmp.Compare(counts[x], counts[y]) })
	for _, t := range topics {
		for index, held := range b.owned[t] {
			if !held {
				o := b.leastLoaded(t)
				o.setPartitions(append(o.partitions, partition{t, int32(index)}))
			}
		}
	}
}

// rebalance makes one pass over the members, from the most loaded down, and reports whether it moved
// a partition. Each move lowers the sum of the squared loads, so repeated passes terminate.
func (b *balancer) rebalance() (moved bool) {
	byLoad := map[int][]*owner{}
	heaviest := 0
	for _, o := range b.owners {
		o.untried = o.load()
		byLoad[o.load()] = append(byLoad[o.load()], o)
		heaviest = max(heaviest, o.load())
	}
	for load := heaviest; load > 1; load-- {
		for _, giver := range byLoad[load] {
			if giver.load() != load {
				continue // Its load has changed since it was listed here.
			}
			if taker := b.moveOne(giver); taker != nil {
				byLoad[giver.load()] = append(byLoad[giver.load()], giver)
				byLoad[taker.load()] = append(byLoad[taker.load()], taker)
				moved = true
			}
		}
		delete(byLoad, load)
	}
	return moved
}

// moveOne moves one of giver's partitions to a subscriber with at least two fewer. It returns that
// subscriber, or nil if no partition can move.
func (b *balancer) moveOne(giver *owner) *owner {
	stuckTopic := -1
	for giver.untried > 0 {
		giver.untried--
		candidate := giver.partitions[giver.untried]
		if candidate.topic == stuckTopic {
			continue
		}
		taker := b.leastLoaded(candidate.topic)
		if taker.load()+2 > giver.load() {
			stuckTopic = candidate.topic
			continue
		}
		last := giver.load() - 1
		giver.partitions[giver.untried] = giver.partitions[last]
		giver.setPartitions(giver.partitions[:last])
		taker.setPartitions(append(taker.partitions, candidate))
		return taker
	}
	return nil
}
