// Package balance plans which brokers the replicas of existing partitions should be on. It does no I/O,
// and always gives the same plan for the same cluster. Its aims, most important first, are:
//
//  1. Each partition has its number of replicas, and none is on an evicted broker (repair.go).
//  2. Each partition's replicas are spread over the racks (repair.go).
//  3. The brokers have even numbers of replicas (balancer.go), even bytes (bytes.go) and even numbers of
//     preferred leaders (balancer.go).
//
// The caller describes a [Cluster], and calls [Cluster.Repair] or [Cluster.Rebalance]. To move a replica,
// in this package, is to put it on another broker in the plan; the controller turns the finished plan
// into reassignments.
package balance

import (
	"math/rand/v2"
	"slices"
)

// Role says what a plan may do with a broker.
type Role uint8

const (
	// Open brokers give and take replicas.
	Open Role = iota
	// Closed brokers keep what they have, and take nothing.
	Closed
	// Evicted brokers lose each replica that can go elsewhere.
	Evicted
)

// Broker is a broker to plan for. Brokers without a rack count as being in the same rack.
type Broker struct {
	ID   int32
	Rack string
	Role Role
}

// Partition is a partition to plan for.
type Partition struct {
	// Topic is any number that identifies the topic. The plan tries to spread each topic over the brokers.
	Topic int
	// Replicas are distinct brokers of the Cluster, the preferred leader first.
	Replicas []int32
	// Factor is how many replicas the partition is to have.
	Factor int
	// Lagging lists the replicas that are not in sync. They are dropped first if there are too many.
	Lagging []int32
	Bytes   int64
	// Pinned partitions are repaired, but not changed just to even out the load.
	Pinned bool
}

// Cluster is the input of a plan.
type Cluster struct {
	Brokers    []Broker
	Partitions []Partition
}

// Repair returns the new replicas of each partition, in the order of Partitions. It makes only the changes
// that evictions and replication factors require. Where it has a choice, it evens out the load.
func (c Cluster) Repair() [][]int32 { return c.plan(false) }

// Rebalance is Repair, but also moves replicas to spread them over racks and to even out the load.
func (c Cluster) Rebalance() [][]int32 { return c.plan(true) }

func (c Cluster) plan(rebalance bool) [][]int32 {
	l := newLayout(c, rebalance)
	for _, p := range l.partitions {
		l.repair(p)
	}
	for _, p := range l.partitions {
		l.spreadRacks(p)
	}
	for l.balanceReplicas(); rebalance && l.balanceBytes(); {
		l.balanceReplicas()
	}
	l.balanceLeaders()
	assignment := make([][]int32, len(l.partitions))
	for _, p := range l.partitions {
		assignment[p.index] = make([]int32, len(p.assigned))
		for position, holder := range p.assigned {
			assignment[p.index][position] = holder.ID
		}
	}
	return assignment
}

// layout is the cluster as the plan has changed it so far.
type layout struct {
	open []*brokerState
	// partitions is shuffled, so that any run of consecutive ones is a fair sample of the topics.
	partitions []*partitionState
	// rebalance allows moves whose only purpose is to even out the load.
	rebalance bool
}

// brokerState is a broker with its load in the layout. ofTopic counts its replicas by topic.
type brokerState struct {
	Broker
	replicas, leads int
	bytes           int64
	ofTopic         map[int]int
}

// partitionState is a partition with its brokers in the layout. index is its place in Cluster.Partitions.
type partitionState struct {
	*Partition
	index    int
	assigned []*brokerState
}

func newLayout(c Cluster, rebalance bool) *layout {
	l := &layout{rebalance: rebalance}
	brokers := map[int32]*brokerState{}
	for _, broker := range c.Brokers {
		brokers[broker.ID] = &brokerState{Broker: broker, ofTopic: map[int]int{}}
		if broker.Role == Open {
			l.open = append(l.open, brokers[broker.ID])
		}
	}
	for _, index := range rand.New(rand.NewPCG(0, 0)).Perm(len(c.Partitions)) {
		p := &partitionState{Partition: &c.Partitions[index], index: index}
		for _, id := range p.Replicas {
			p.add(brokers[id])
		}
		l.partitions = append(l.partitions, p)
	}
	return l
}

// movable reports whether a replica may be moved to even out the load. One that the plan itself has added
// always may, because it has to be copied anyway.
func (l *layout) movable(p *partitionState, holder *brokerState) bool {
	return holder.Role == Open && (l.rebalance && !p.Pinned || p.addedByPlan(holder))
}

func (p *partitionState) addedByPlan(holder *brokerState) bool {
	return !slices.Contains(p.Replicas, holder.ID)
}

func (n *brokerState) addLoad(p *partitionState, sign int) {
	n.replicas += sign
	n.bytes += int64(sign) * p.Bytes
	n.ofTopic[p.Topic] += sign
}

func (p *partitionState) add(to *brokerState) {
	p.assigned = append(p.assigned, to)
	to.addLoad(p, 1)
}

func (p *partitionState) drop(from *brokerState) {
	p.assigned = slices.DeleteFunc(p.assigned, func(n *brokerState) bool { return n == from })
	from.addLoad(p, -1)
}

func (p *partitionState) moveReplica(from, to *brokerState) {
	p.assigned[slices.Index(p.assigned, from)] = to
	from.addLoad(p, -1)
	to.addLoad(p, 1)
}

// replicasInRack counts the partition's replicas in the rack of a broker, other than the one on except.
func (p *partitionState) replicasInRack(of, except *brokerState) (count int) {
	for _, holder := range p.assigned {
		if holder != except && holder.Rack == of.Rack {
			count++
		}
	}
	return count
}

// mayMoveReplica reports whether a move is possible and leaves the spread over racks no worse.
func (p *partitionState) mayMoveReplica(from, to *brokerState) bool {
	return slices.Contains(p.assigned, from) && !slices.Contains(p.assigned, to) && p.replicasInRack(to, from) <= p.replicasInRack(from, from)
}
