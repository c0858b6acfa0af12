// Package balance plans where replicas go. It does no I/O, and gives the same plan for the same
// cluster.
//
// In order of weight a plan wants: each partition with its number of replicas and none on an
// evicted broker, a partition's replicas spread over the racks, and then replicas, bytes and
// preferred leaders even over the brokers.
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

// Broker is one of a Cluster's. Those without a rack count as one rack.
type Broker struct {
	ID   int32
	Rack string
	Role Role
}

// Partition is one of a Cluster's.
type Partition struct {
	// Topic is the same for the partitions that had better be apart.
	Topic int
	// Replicas are distinct brokers of the Cluster, the preferred leader first.
	Replicas []int32
	// Factor is how many replicas the partition is to have.
	Factor int
	// Lagging replicas are the first to go when there are too many.
	Lagging []int32
	Bytes   int64
	// Pinned partitions are not moved just for evenness.
	Pinned bool
}

// Cluster is what is planned for.
type Cluster struct {
	Brokers    []Broker
	Partitions []Partition
}

// Repair gives each partition's replicas after the moves that evictions and factors demand, and no
// others. Where it has a choice, it evens out the load.
func (c Cluster) Repair() [][]int32 { return c.plan(false) }

// Rebalance is Repair, followed by the moves that spread racks and even out the load.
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

// layout is a cluster while its plan is worked out.
type layout struct {
	open []*brokerState
	// partitions are shuffled, so that any stretch of them is a fair sample of the topics.
	partitions []*partitionState
	// rebalance allows moves that only serve evenness.
	rebalance bool
}

type brokerState struct {
	Broker
	replicas, leads int
	bytes           int64
	ofTopic         map[int]int
}

type partitionState struct {
	*Partition
	index    int
	assigned []*brokerState
}

func newLayout(c Cluster, rebalance bool) *layout {
	l := &layout{rebalance: rebalance}
	nodes := map[int32]*brokerState{}
	for _, broker := range c.Brokers {
		nodes[broker.ID] = &brokerState{Broker: broker, ofTopic: map[int]int{}}
		if broker.Role == Open {
			l.open = append(l.open, nodes[broker.ID])
		}
	}
	for _, index := range rand.New(rand.NewPCG(0, 0)).Perm(len(c.Partitions)) {
		p := &partitionState{Partition: &c.Partitions[index], index: index}
		for _, id := range p.Replicas {
			p.add(nodes[id])
		}
		l.partitions = append(l.partitions, p)
	}
	return l
}

// movable replicas may go elsewhere for evenness. Moving one that the plan has itself placed costs nothing.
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

// replicasInRack counts the partition's replicas in a broker's rack, apart from the one on except.
func (p *partitionState) replicasInRack(of, except *brokerState) (count int) {
	for _, holder := range p.assigned {
		if holder != except && holder.Rack == of.Rack {
			count++
		}
	}
	return count
}

// mayMoveReplica allows the moves that leave the partition's spread over racks no worse.
func (p *partitionState) mayMoveReplica(from, to *brokerState) bool {
	return slices.Contains(p.assigned, from) && !slices.Contains(p.assigned, to) && p.replicasInRack(to, from) <= p.replicasInRack(from, from)
}
