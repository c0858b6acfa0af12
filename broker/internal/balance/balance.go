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

func (c Cluster) plan(everything bool) [][]int32 {
	l := newLayout(c, everything)
	for _, p := range l.parts {
		l.repair(p)
	}
	for _, p := range l.parts {
		l.spreadRacks(p)
	}
	for l.levelReplicas(); everything && l.levelBytes(); {
		l.levelReplicas()
	}
	l.levelLeaders()
	assignment := make([][]int32, len(l.parts))
	for _, p := range l.parts {
		assignment[p.index] = make([]int32, len(p.on))
		for position, holder := range p.on {
			assignment[p.index][position] = holder.ID
		}
	}
	return assignment
}

// layout is a cluster while its plan is worked out.
type layout struct {
	open []*node
	// parts are shuffled, so that any stretch of them is a fair sample of the topics.
	parts []*part
	// everything allows moves that only serve evenness.
	everything bool
}

type node struct {
	Broker
	replicas, leads int
	bytes           int64
	ofTopic         map[int]int
}

type part struct {
	*Partition
	index int
	on    []*node
}

func newLayout(c Cluster, everything bool) *layout {
	l := &layout{everything: everything}
	nodes := map[int32]*node{}
	for _, broker := range c.Brokers {
		nodes[broker.ID] = &node{Broker: broker, ofTopic: map[int]int{}}
		if broker.Role == Open {
			l.open = append(l.open, nodes[broker.ID])
		}
	}
	for _, index := range rand.New(rand.NewPCG(0, 0)).Perm(len(c.Partitions)) {
		p := &part{Partition: &c.Partitions[index], index: index}
		for _, id := range p.Replicas {
			p.add(nodes[id])
		}
		l.parts = append(l.parts, p)
	}
	return l
}

// movable replicas may go elsewhere for evenness. Moving one that the plan has itself placed costs nothing.
func (l *layout) movable(p *part, holder *node) bool {
	return holder.Role == Open && (l.everything && !p.Pinned || p.placed(holder))
}

func (p *part) placed(holder *node) bool { return !slices.Contains(p.Replicas, holder.ID) }

func (n *node) carry(p *part, sign int) {
	n.replicas += sign
	n.bytes += int64(sign) * p.Bytes
	n.ofTopic[p.Topic] += sign
}

func (p *part) add(to *node) {
	p.on = append(p.on, to)
	to.carry(p, 1)
}

func (p *part) drop(from *node) {
	p.on = slices.DeleteFunc(p.on, func(n *node) bool { return n == from })
	from.carry(p, -1)
}

func (p *part) shift(from, to *node) {
	p.on[slices.Index(p.on, from)] = to
	from.carry(p, -1)
	to.carry(p, 1)
}

// rackmates counts the partition's replicas in a broker's rack, apart from the one on except.
func (p *part) rackmates(of, except *node) (count int) {
	for _, holder := range p.on {
		if holder != except && holder.Rack == of.Rack {
			count++
		}
	}
	return count
}

// mayShift allows the moves that leave the partition's spread over racks no worse.
func (p *part) mayShift(from, to *node) bool {
	return slices.Contains(p.on, from) && !slices.Contains(p.on, to) && p.rackmates(to, from) <= p.rackmates(from, from)
}
