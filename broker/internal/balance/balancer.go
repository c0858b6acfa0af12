package balance

import (
	"cmp"
	"math"
	"slices"
)

// choices is how many partitions are weighed for one move, which keeps planning linear.
const choices = 16

// balancer evens out something that brokers hold one of for a partition: replicas, or leads.
type balancer struct {
	brokers []*brokerState
	count   func(*brokerState) int
	// holds lists what each broker may give. Entries that allowed no longer passes are harmless.
	holds   map[*brokerState][]*partitionState
	allowed func(p *partitionState, from, to *brokerState) bool
	// prefer is negative if a is the better one to give.
	prefer func(a, b *partitionState, from, to *brokerState) int
	give   func(p *partitionState, from, to *brokerState)

	// blocked remembers, for one pass, the pairs between which nothing could be given.
	blocked map[[2]*brokerState]bool
	// resume is where the last search of a pair ended.
	resume map[[2]*brokerState]int
}

// run ends when no broker can pass one on, directly or through others, to a broker with two fewer.
// Each step goes from the fullest broker that can give to the emptiest it can reach, so where
// nothing is blocked no broker both gives and takes, and no plan has fewer moves.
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

// giveFrom searches breadth first. What a fuller broker has reached in vain need not be seen again.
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

// passAlong starts at the chain's end, so that no partition travels twice.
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

// pick gives the place in holds[from] of the best of the next few that may be given, or -1.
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

// preferReplica wants a move that adds no copying to the plan, then one that does not unbalance its
// topic, and then the size that evens out the bytes, or the least to copy if they are even.
func preferReplica(a, b *partitionState, from, to *brokerState) int {
	ideal := float64(from.bytes-to.bytes) / float64(max(from.replicas-to.replicas, 1))
	copies := func(p *partitionState) bool { return !p.addedByPlan(from) && p.addedByPlan(to) }
	surplus := func(p *partitionState) int { return min(from.ofTopic[p.Topic]-to.ofTopic[p.Topic], 2) }
	return cmp.Or(compareBools(copies(a), copies(b)), cmp.Compare(surplus(b), surplus(a)),
		cmp.Compare(math.Abs(float64(a.Bytes)-ideal), math.Abs(float64(b.Bytes)-ideal)))
}

// balanceLeaders only reorders replicas, which copies nothing.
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
