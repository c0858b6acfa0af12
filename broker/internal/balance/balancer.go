package balance

import (
	"cmp"
	"math"
	"slices"
)

// choices is the number of partitions that are compared for one move. The limit keeps planning time linear
// in the number of partitions.
const choices = 16

// balancer evens out a count over the brokers: either their replicas, or the partitions of which they are
// the preferred leader. It does so by having one broker give a partition to another.
type balancer struct {
	brokers []*brokerState
	count   func(*brokerState) int
	// holds lists the partitions that each broker may give. An entry that is out of date does no harm,
	// because allowed is checked each time.
	holds   map[*brokerState][]*partitionState
	allowed func(p *partitionState, from, to *brokerState) bool
	// prefer is negative if a is the better one to give.
	prefer func(a, b *partitionState, from, to *brokerState) int
	give   func(p *partitionState, from, to *brokerState)

	// blocked remembers, for one pass, the pairs between which nothing could be given.
	blocked map[[2]*brokerState]bool
	// resume holds, for each pair of brokers, the position in holds where the last search ended.
	resume map[[2]*brokerState]int
}

// run moves partitions until no broker can give one, directly or through a chain of others, to a broker
// whose count is at least two lower. Each step goes from the fullest broker that can give to the emptiest
// that it can reach. If no move is forbidden, no broker both gives and takes, so the number of moves is
// the lowest possible.
func (v *balancer) run() {
	v.resume = map[[2]*brokerState]int{}
	for moved := true; moved; {
		moved, v.blocked = false, map[[2]*brokerState]bool{}
		for v.step() {
			moved = true
		}
	}
}

func (v *balancer) step() bool {
	slices.SortStableFunc(v.brokers, func(a, b *brokerState) int { return cmp.Compare(v.count(a), v.count(b)) })
	seen := map[*brokerState]bool{}
	for _, source := range slices.Backward(v.brokers) {
		if v.count(source) < v.count(v.brokers[0])+2 {
			break
		}
		if !seen[source] && v.giveFrom(source, seen) {
			return true
		}
	}
	return false
}

// giveFrom searches breadth first for a chain from source to a broker with at least two fewer, and moves
// a partition along each link. seen holds the brokers that a fuller source has already reached in vain.
func (v *balancer) giveFrom(source *brokerState, seen map[*brokerState]bool) bool {
	giver := map[*brokerState]*brokerState{}
	seen[source] = true
	for queue := []*brokerState{source}; len(queue) > 0; queue = queue[1:] {
		for _, to := range v.brokers {
			if seen[to] || v.pick(queue[0], to, 1) < 0 {
				continue
			}
			seen[to], giver[to], queue = true, queue[0], append(queue, to)
			if v.count(to)+2 <= v.count(source) {
				v.passAlong(giver, to)
				return true
			}
		}
	}
	return false
}

// passAlong makes the moves of a chain. It starts at the end, so that no partition moves twice.
func (v *balancer) passAlong(giver map[*brokerState]*brokerState, to *brokerState) {
	for from := giver[to]; from != nil; from, to = giver[from], from {
		held := v.holds[from]
		at := v.pick(from, to, choices)
		p := held[at]
		held[at] = held[len(held)-1]
		v.holds[from], v.holds[to] = held[:len(held)-1], append(v.holds[to], p)
		v.give(p, from, to)
	}
}

// pick compares the next few partitions that from may give to to, and returns the position of the best
// in holds[from]. It returns -1 if there is none.
func (v *balancer) pick(from, to *brokerState, few int) int {
	pair, held, best := [2]*brokerState{from, to}, v.holds[from], -1
	if v.blocked[pair] {
		return best
	}
	// Once there is a candidate, the search for more is bounded.
	start, last := v.resume[pair], len(held)
	for i := 0; i < last && few > 0; i++ {
		at := (start + i) % len(held)
		if !v.allowed(held[at], from, to) {
			continue
		}
		if best < 0 {
			last = min(last, i+choices*choices)
		}
		if best < 0 || v.prefer(held[at], held[best], from, to) < 0 {
			best = at
		}
		few, v.resume[pair] = few-1, at
	}
	v.blocked[pair] = best < 0
	return best
}

func (l *layout) movableOn() map[*brokerState][]*partitionState {
	holds := map[*brokerState][]*partitionState{}
	for _, p := range l.partitions {
		for _, holder := range p.assigned {
			if l.movable(p, holder) {
				holds[holder] = append(holds[holder], p)
			}
		}
	}
	return holds
}

func (l *layout) balanceReplicas() {
	(&balancer{
		brokers: slices.Clone(l.open), holds: l.movableOn(), count: func(n *brokerState) int { return n.replicas },
		allowed: (*partitionState).mayMoveReplica, give: (*partitionState).moveReplica, prefer: preferReplica,
	}).run()
}

// preferReplica is negative if a is the better replica to move. It prefers a move that adds no copying to
// the plan, then one that keeps its topic spread out, and then the size that best evens out the bytes. If
// the bytes are even already, that is the smallest.
func preferReplica(a, b *partitionState, from, to *brokerState) int {
	ideal := float64(from.bytes-to.bytes) / float64(max(from.replicas-to.replicas, 1))
	copies := func(p *partitionState) bool { return !p.addedByPlan(from) && p.addedByPlan(to) }
	surplus := func(p *partitionState) int { return min(from.ofTopic[p.Topic]-to.ofTopic[p.Topic], 2) }
	return cmp.Or(compareBools(copies(a), copies(b)), cmp.Compare(surplus(b), surplus(a)),
		cmp.Compare(math.Abs(float64(a.Bytes)-ideal), math.Abs(float64(b.Bytes)-ideal)))
}

// balanceLeaders evens out the preferred leaders. It only reorders replicas, which copies no data.
func (l *layout) balanceLeaders() {
	holds := map[*brokerState][]*partitionState{}
	for _, p := range l.partitions {
		if len(p.assigned) == 0 {
			continue
		}
		leader := p.assigned[0]
		leader.leads++
		if l.rebalance && !p.Pinned || len(p.Replicas) == 0 || leader.ID != p.Replicas[0] {
			holds[leader] = append(holds[leader], p)
		}
	}
	(&balancer{
		brokers: slices.Clone(l.open), holds: holds, count: func(n *brokerState) int { return n.leads },
		allowed: func(p *partitionState, _, to *brokerState) bool { return slices.Contains(p.assigned, to) },
		prefer:  func(a, b *partitionState, _, _ *brokerState) int { return compareBools(a.untouched(), b.untouched()) },
		give: func(p *partitionState, from, to *brokerState) {
			p.assigned[slices.Index(p.assigned, to)], p.assigned[0] = from, to
			from.leads--
			to.leads++
		},
	}).run()
}

func (p *partitionState) untouched() bool {
	return slices.EqualFunc(p.assigned, p.Replicas, func(n *brokerState, id int32) bool { return n.ID == id })
}
