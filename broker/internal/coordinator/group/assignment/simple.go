package assignment

import (
	"encoding/binary"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// Simple is the assignor of share groups (KIP-932), in which members may share a partition.
//
// Topics with the same subscribers are assigned together. All their partitions get the same number of
// members, which is the lowest that leaves no subscriber idle. The subscribers' partition counts differ
// by at most one, and they keep their previous partitions as far as that allows.
func Simple(spec GroupSpec) []Set {
	keys := make([][]metadata.TopicIDPartition, len(spec.Members))
	for _, pool := range newSharePools(spec) {
		pool.assign()
		for _, subscriber := range pool.subscribers {
			for _, i := range subscriber.assigned {
				keys[subscriber.rank] = append(keys[subscriber.rank], pool.partitions[i])
			}
		}
	}
	return newSets(keys)
}

// sharePool is the partitions of the topics that have the same subscribers.
type sharePool struct {
	partitions  []metadata.TopicIDPartition
	subscribers []*shareSubscriber
}

// shareSubscriber is a member's part in one pool. It names partitions by their index in the pool.
type shareSubscriber struct {
	// rank is the member's index in GroupSpec.Members.
	rank               int
	previous, assigned []int
}

func newSharePools(spec GroupSpec) (pools []*sharePool) {
	// A topic's pool is named by the list of the subscriptions that include it.
	names := make([][]byte, len(spec.Topics))
	for subscription, topics := range spec.Subscriptions {
		for _, t := range topics {
			names[t] = binary.AppendUvarint(names[t], uint64(subscription))
		}
	}
	type place struct {
		pool         *sharePool
		first, count int
	}
	byName, places := map[string]*sharePool{}, map[metadata.TopicID]place{}
	for t, topic := range spec.Topics {
		if names[t] == nil {
			continue
		}
		pool := byName[string(names[t])]
		if pool == nil {
			pool = &sharePool{}
			byName[string(names[t])], pools = pool, append(pools, pool)
		}
		places[topic.ID] = place{pool, len(pool.partitions), int(topic.PartitionCount)}
		for index := range topic.PartitionCount {
			pool.partitions = append(pool.partitions, metadata.TopicIDPartition{Topic: topic.ID, Partition: index})
		}
	}
	for rank, member := range spec.Members {
		joined := map[*sharePool]*shareSubscriber{}
		for _, t := range spec.Subscriptions[member.Subscription] {
			if pool := places[spec.Topics[t].ID].pool; joined[pool] == nil {
				joined[pool] = &shareSubscriber{rank: rank}
				pool.subscribers = append(pool.subscribers, joined[pool])
			}
		}
		for _, key := range member.Previous {
			at := places[key.Topic]
			if subscriber := joined[at.pool]; subscriber != nil && int(key.Partition) < at.count {
				subscriber.previous = append(subscriber.previous, at.first+int(key.Partition))
			}
		}
	}
	return pools
}

// assign gives every subscriber its even share of the pool, and some of them one partition more.
func (pool *sharePool) assign() {
	members, partitions := len(pool.subscribers), len(pool.partitions)
	sharing := divideUp(members, partitions)
	even, extras := sharing*partitions/members, sharing*partitions%members
	vacancies := slices.Repeat([]int{sharing}, partitions)
	keep := func(subscriber *shareSubscriber, limit int) {
		for ; len(subscriber.assigned) < limit && len(subscriber.previous) > 0; subscriber.previous = subscriber.previous[1:] {
			if i := subscriber.previous[0]; vacancies[i] > 0 {
				vacancies[i]--
				subscriber.assigned = append(subscriber.assigned, i)
			}
		}
	}
	for _, subscriber := range pool.subscribers {
		keep(subscriber, even)
	}
	for _, subscriber := range pool.subscribers {
		if extras > 0 {
			if keep(subscriber, even+1); len(subscriber.assigned) > even {
				extras--
			}
		}
	}

	var vacant []int
	for i, count := range vacancies {
		vacant = append(vacant, slices.Repeat([]int{i}, count)...)
	}
	// If partitions are shared, the even share is one. So nobody gets the same partition twice here.
	for load := range even {
		for _, subscriber := range pool.subscribers {
			if len(subscriber.assigned) == load {
				subscriber.assigned, vacant = append(subscriber.assigned, vacant[0]), vacant[1:]
			}
		}
	}
	// More subscribers are left with an even share than a partition has members, so one of them lacks it.
	takers := slices.DeleteFunc(slices.Clone(pool.subscribers), func(s *shareSubscriber) bool { return len(s.assigned) > even })
	for _, i := range vacant {
		t := slices.IndexFunc(takers, func(s *shareSubscriber) bool { return !slices.Contains(s.assigned, i) })
		takers[t].assigned = append(takers[t].assigned, i)
		takers[t], takers = takers[0], takers[1:]
	}
}
