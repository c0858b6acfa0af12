package assignment

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/ikada-io/ikada/metadata"
)

// Uniform is balanced: no partition could go to a subscriber that has two fewer than its holder.
// It is sticky: partitions stay where they were unless balance moves them, and among members that
// subscribe alike it moves the fewest possible.
func Uniform(p GroupSpec) []Set {
	b := newBalancer(p)
	b.assignUnowned()
	for moved := true; moved; {
		moved = b.rebalance()
	}
	keys := make([][]metadata.TopicIDPartition, len(b.owners))
	for i, h := range b.owners {
		for _, held := range h.partitions {
			keys[i] = append(keys[i], metadata.TopicIDPartition{Topic: p.Topics[held.topic].ID, Partition: held.index})
		}
	}
	return newSets(keys)
}

type partition struct {
	topic int
	index int32
}

type owner struct {
	rank int
	// partitions has the newest last. They are the first to move on.
	partitions []partition
	// peers are the members with the same subscription, this one included, lightest first.
	peers *btree.BTreeG[*owner]
	// untried counts the leading partitions that this pass has yet to try to move.
	untried int
}

func (h *owner) load() int { return len(h.partitions) }

func lessLoaded(a, b *owner) bool {
	return cmp.Or(cmp.Compare(a.load(), b.load()), cmp.Compare(a.rank, b.rank)) < 0
}

// setPartitions keeps the holder's place among its peers in step with its load.
func (h *owner) setPartitions(partitions []partition) {
	h.peers.Delete(h)
	h.partitions = partitions
	h.peers.Set(h)
}

type balancer struct {
	GroupSpec
	owners []*owner
	// subscribers has, for each topic, the members of each subscription that includes it.
	subscribers [][]*btree.BTreeG[*owner]
	// owned marks, for each topic, the partitions that stay with their previous holder.
	owned [][]bool
}

// newBalancer leaves each member what it had and may still have.
func newBalancer(p GroupSpec) *balancer {
	b := &balancer{GroupSpec: p, subscribers: make([][]*btree.BTreeG[*owner], len(p.Topics))}
	for _, topic := range p.Topics {
		b.owned = append(b.owned, make([]bool, topic.PartitionCount))
	}
	peers := make([]*btree.BTreeG[*owner], len(p.Subscriptions))
	allowed := make([]map[metadata.TopicID]int, len(p.Subscriptions))
	for s, topics := range p.Subscriptions {
		peers[s] = btree.NewBTreeGOptions(lessLoaded, btree.Options{NoLocks: true})
		allowed[s] = make(map[metadata.TopicID]int, len(topics))
		for _, t := range topics {
			allowed[s][p.Topics[t].ID] = t
			b.subscribers[t] = append(b.subscribers[t], peers[s])
		}
	}
	for rank, member := range p.Members {
		h := &owner{rank: rank, peers: peers[member.Subscription]}
		for _, key := range member.Previous {
			t, ok := allowed[member.Subscription][key.Topic]
			if ok && key.Partition >= 0 && key.Partition < p.Topics[t].PartitionCount {
				b.owned[t][key.Partition] = true
				h.partitions = append(h.partitions, partition{t, key.Partition})
			}
		}
		h.peers.Set(h)
		b.owners = append(b.owners, h)
	}
	return b
}

// leastLoaded finds the subscriber of a topic that holds the least, or nil if it has none.
func (b *balancer) leastLoaded(topic int) (best *owner) {
	for _, peers := range b.subscribers[topic] {
		if h, _ := peers.Min(); best == nil || lessLoaded(h, best) {
			best = h
		}
	}
	return best
}

// assignUnowned starts with the topics that leave the least choice.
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
				h := b.leastLoaded(t)
				h.setPartitions(append(h.partitions, partition{t, int32(index)}))
			}
		}
	}
}

// rebalance makes one pass from the heaviest load down, always taking from a heaviest member that can
// still give. Each move lowers the sum of the squared loads, so the passes come to an end.
func (b *balancer) rebalance() (moved bool) {
	byLoad := map[int][]*owner{}
	heaviest := 0
	for _, h := range b.owners {
		h.untried = h.load()
		byLoad[h.load()] = append(byLoad[h.load()], h)
		heaviest = max(heaviest, h.load())
	}
	for load := heaviest; load > 1; load-- {
		for _, giver := range byLoad[load] {
			if giver.load() != load {
				continue // it has gained since, and had its turn at its higher load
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

// moveOne moves one partition to a subscriber with at least two fewer, and returns it, or nil.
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
