package balance

import (
	"cmp"
	"slices"
)

// Two brokers count as even while their bytes differ by no more than a tenth of the mean, or than
// leastGap. Sizes change all the time, and a plan must not chase them.
const (
	gapsPerMean = 10
	minByteGap  = 64 << 20
)

// balanceBytes trades large replicas for small ones, which leaves the counts even. It reports
// whether it traded any.
func (l *layout) balanceBytes() (traded bool) {
	var total int64
	for _, n := range l.open {
		total += n.bytes
	}
	tolerance := max(total/int64(max(len(l.open), 1))/gapsPerMean, minByteGap)
	holds := l.movableOn()
	for l.tradeWidest(holds, tolerance) {
		traded = true
	}
	return traded
}

func (l *layout) tradeWidest(holds map[*brokerState][]*partitionState, tolerance int64) bool {
	brokers := slices.SortedStableFunc(slices.Values(l.open), func(a, b *brokerState) int { return cmp.Compare(a.bytes, b.bytes) })
	for _, heavy := range slices.Backward(brokers) {
		for _, light := range brokers {
			gap := heavy.bytes - light.bytes
			if gap <= tolerance {
				break
			}
			// Trades that barely narrow the gap are not worth their copying.
			trades, rest := chooseTrades(offered(holds, heavy, light), offered(holds, light, heavy), gap, tolerance/2)
			if gap-rest < tolerance/2 {
				continue
			}
			for _, t := range trades {
				t.large.moveReplica(heavy, light)
				t.small.moveReplica(light, heavy)
				holds[light], holds[heavy] = append(holds[light], t.large), append(holds[heavy], t.small)
			}
			for _, n := range []*brokerState{heavy, light} {
				holds[n] = slices.DeleteFunc(holds[n], func(p *partitionState) bool { return !slices.Contains(p.assigned, n) })
			}
			return true
		}
	}
	return false
}

// offered lists what may go from one broker to another, smallest first.
func offered(holds map[*brokerState][]*partitionState, from, to *brokerState) []*partitionState {
	parts := slices.DeleteFunc(slices.Clone(holds[from]), func(p *partitionState) bool { return !p.mayMoveReplica(from, to) })
	slices.SortFunc(parts, func(a, b *partitionState) int {
		return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.index, b.index))
	})
	return parts
}

type trade struct{ large, small *partitionState }

// chooseTrades pairs the largest with the smallest until the gap is within enough, passing over
// pairs that would only turn it round. It returns the width of what is left of the gap.
func chooseTrades(larges, smalls []*partitionState, gap, enough int64) (trades []trade, rest int64) {
	for _, large := range slices.Backward(larges) {
		if gap <= enough || len(smalls) == 0 || large.Bytes <= smalls[0].Bytes {
			break
		}
		if narrowing := 2 * (large.Bytes - smalls[0].Bytes); narrowing <= gap+gap/2 {
			trades, smalls, gap = append(trades, trade{large, smalls[0]}), smalls[1:], gap-narrowing
		}
	}
	return trades, max(gap, -gap)
}
