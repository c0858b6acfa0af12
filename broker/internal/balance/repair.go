package balance

import (
	"cmp"
	"slices"
)

// repair leaves a partition short, or on an evicted broker, only for want of open brokers.
func (l *layout) repair(p *part) {
	for len(p.on) > p.Factor {
		p.drop(p.leastNeeded())
	}
	for _, from := range p.on {
		if from.Role != Evicted {
			continue
		}
		if to := l.bestHome(p, from); to != nil {
			p.shift(from, to)
		}
	}
	for len(p.on) < p.Factor {
		to := l.bestHome(p, nil)
		if to == nil {
			return
		}
		p.add(to)
	}
}

func (p *part) leastNeeded() *node {
	return slices.MaxFunc(p.on, func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), compareBools(slices.Contains(p.Lagging, a.ID), slices.Contains(p.Lagging, b.ID)),
			cmp.Compare(p.rackmates(a, a), p.rackmates(b, b)), compareBools(a != p.on[0], b != p.on[0]), p.compareLoad(a, b))
	})
}

// bestHome finds a broker for a replica that leaves from, or for a new one. It is nil if there is none.
func (l *layout) bestHome(p *part, from *node) (best *node) {
	mates := func(of *node) (count int) {
		for _, holder := range p.on {
			if holder != from && holder.Role != Evicted && holder.Rack == of.Rack {
				count++
			}
		}
		return count
	}
	for _, to := range l.open {
		if !slices.Contains(p.on, to) && (best == nil || cmp.Or(cmp.Compare(mates(to), mates(best)), p.compareLoad(to, best)) < 0) {
			best = to
		}
	}
	return best
}

func (p *part) compareLoad(a, b *node) int {
	return cmp.Or(cmp.Compare(a.replicas, b.replicas), cmp.Compare(a.ofTopic[p.Topic], b.ofTopic[p.Topic]), cmp.Compare(a.bytes, b.bytes))
}

// spreadRacks moves replicas out of racks that have two more than another rack with room.
func (l *layout) spreadRacks(p *part) {
	for {
		var from *node
		for _, holder := range p.on {
			if l.movable(p, holder) && (from == nil || cmp.Or(cmp.Compare(p.rackmates(holder, holder), p.rackmates(from, from)), p.compareLoad(holder, from)) > 0) {
				from = holder
			}
		}
		if from == nil {
			return
		}
		to := l.bestHome(p, from)
		if to == nil || p.rackmates(to, from) >= p.rackmates(from, from) {
			return
		}
		p.shift(from, to)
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
