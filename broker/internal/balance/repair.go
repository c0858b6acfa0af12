package balance

import (
	"cmp"
	"slices"
)

// repair gives a partition its number of replicas, and moves them off evicted brokers, as far as there
// are open brokers to take them.
func (l *layout) repair(p *partitionState) {
	for len(p.assigned) > p.Factor {
		p.drop(p.leastNeeded())
	}
	for _, from := range p.assigned {
		if from.Role != Evicted {
			continue
		}
		if to := l.bestBroker(p, from); to != nil {
			p.moveReplica(from, to)
		}
	}
	for len(p.assigned) < p.Factor {
		to := l.bestBroker(p, nil)
		if to == nil {
			return
		}
		p.add(to)
	}
}

// leastNeeded returns the replica to drop first: one on an evicted or closed broker, then a lagging one,
// then one that shares its rack, then a follower, and then the one on the busiest broker.
func (p *partitionState) leastNeeded() *brokerState {
	return slices.MaxFunc(p.assigned, func(a, b *brokerState) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), compareBools(slices.Contains(p.Lagging, a.ID), slices.Contains(p.Lagging, b.ID)),
			cmp.Compare(p.replicasInRack(a, a), p.replicasInRack(b, b)), compareBools(a != p.assigned[0], b != p.assigned[0]), p.compareLoad(a, b))
	})
}

// bestBroker returns the best broker for a replica that leaves from, or for an additional replica if from
// is nil. It returns nil if no broker can take it.
func (l *layout) bestBroker(p *partitionState, from *brokerState) (best *brokerState) {
	inRack := func(of *brokerState) (count int) {
		for _, holder := range p.assigned {
			if holder != from && holder.Role != Evicted && holder.Rack == of.Rack {
				count++
			}
		}
		return count
	}
	for _, to := range l.open {
		if !slices.Contains(p.assigned, to) && (best == nil || cmp.Or(cmp.Compare(inRack(to), inRack(best)), p.compareLoad(to, best)) < 0) {
			best = to
		}
	}
	return best
}

func (p *partitionState) compareLoad(a, b *brokerState) int {
	return cmp.Or(cmp.Compare(a.replicas, b.replicas), cmp.Compare(a.ofTopic[p.Topic], b.ofTopic[p.Topic]), cmp.Compare(a.bytes, b.bytes))
}

// spreadRacks moves a partition's replicas out of any rack that has at least two more of them than another
// rack with a free broker.
func (l *layout) spreadRacks(p *partitionState) {
	for {
		var from *brokerState
		for _, holder := range p.assigned {
			if l.movable(p, holder) && (from == nil || cmp.Or(cmp.Compare(p.replicasInRack(holder, holder), p.replicasInRack(from, from)), p.compareLoad(holder, from)) > 0) {
				from = holder
			}
		}
		if from == nil {
			return
		}
		to := l.bestBroker(p, from)
		if to == nil || p.replicasInRack(to, from) >= p.replicasInRack(from, from) {
			return
		}
		p.moveReplica(from, to)
	}
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
