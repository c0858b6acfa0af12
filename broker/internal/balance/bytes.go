package balance

import (
	"cmp"
	"slices"
)

// Two brokers count as even if their bytes differ by at most a tenth of the mean, or by at most
// minByteGap. Sizes change all the time, and a plan must not chase them.
const (
	gapsPerMean = 10
	minByteGap  = 64 << 20
)

// balanceBytes swaps large replicas on heavy brokers with small ones on light brokers, which leaves the
// numbers of replicas as they are. It reports whether it swapped any.
func (l *layout) balanceBytes() (swapped bool) {
	var total int64
	for _, n := range l.open {
		total += n.bytes
	}
	tolerance := max(total/int64(max(len(l.open), 1))/gapsPerMean, minByteGap)
	holds := l.movableOn()
	for l.swapWidest(holds, tolerance) {
		swapped = true
	}
	return swapped
}

// swapWidest swaps replicas between the heaviest and the lightest brokers for which that is worthwhile,
// and reports whether there was such a pair. holds lists each broker's movable replicas.
func (l *layout) swapWidest(holds map[*brokerState][]*partitionState, tolerance int64) bool {
	brokers := slices.SortedStableFunc(slices.Values(l.open), func(a, b *brokerState) int { return cmp.Compare(a.bytes, b.bytes) })
	for _, heavy := range slices.Backward(brokers) {
		for _, light := range brokers {
			gap := heavy.bytes - light.bytes
			if gap <= tolerance {
				break
			}
			// Swaps that barely narrow the gap are not worth the copying.
			swaps, rest := chooseSwaps(movableBetween(holds, heavy, light), movableBetween(holds, light, heavy), gap, tolerance/2)
			if gap-rest < tolerance/2 {
				continue
			}
			for _, s := range swaps {
				s.large.moveReplica(heavy, light)
				s.small.moveReplica(light, heavy)
				holds[light], holds[heavy] = append(holds[light], s.large), append(holds[heavy], s.small)
			}
			for _, n := range []*brokerState{heavy, light} {
				holds[n] = slices.DeleteFunc(holds[n], func(p *partitionState) bool { return !slices.Contains(p.assigned, n) })
			}
			return true
		}
	}
	return false
}

// movableBetween lists the replicas that may move from one broker to another, smallest first.
func movableBetween(holds map[*brokerState][]*partitionState, from, to *brokerState) []*partitionState {
	parts := slices.DeleteFunc(slices.Clone(holds[from]), func(p *partitionState) bool { return !p.mayMoveReplica(from, to) })
	slices.SortFunc(parts, func(a, b *partitionState) int {
		return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.index, b.index))
	})
	return parts
}

type swap struct{ large, small *partitionState }

// chooseSwaps pairs the largest replicas with the smallest until the gap is at most enough. It skips a
// pair that would overshoot by more than half the gap. It returns the size of the gap that remains.
func chooseSwaps(larges, smalls []*partitionState, gap, enough int64) (swaps []swap, rest int64) {
	for _, large := range slices.Backward(larges) {
		if gap <= enough || len(smalls) == 0 || large.Bytes <= smalls[0].Bytes {
			break
		}
		if narrowing := 2 * (large.Bytes - smalls[0].Bytes); narrowing <= gap+gap/2 {
			swaps, smalls, gap = append(swaps, swap{large, smalls[0]}), smalls[1:], gap-narrowing
		}
	}
	return swaps, max(gap, -gap)
}
