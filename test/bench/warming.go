package main

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/report"
)

// Kafka is warm when, for calmTrials in a row, its JIT compilers took less than
// calmCompilerPercent of its CPU and it beat no earlier best by more than calmGain.
const (
	calmTrials          = 3
	calmCompilerPercent = 5
	calmGain            = 1.03
)

// warmingTrial is the outcome of one unmeasured trial on Kafka.
type warmingTrial struct {
	headline        report.Figure
	compilerPercent float64
}

func isWarm(history []warmingTrial) bool {
	if len(history) <= calmTrials {
		return false
	}
	earlier, latest := history[:len(history)-calmTrials], history[len(history)-calmTrials:]
	for _, t := range latest {
		matched := slices.ContainsFunc(earlier, func(e warmingTrial) bool {
			return t.headline.Advantage(t.headline.Value, e.headline.Value) <= calmGain
		})
		if !matched || t.compilerPercent >= calmCompilerPercent {
			return false
		}
	}
	return true
}

// A warmingBudget divides the time for warming Kafka among the workloads. The first workload warms most of the
// code that the others use. So each may take all the time that is left, except half an equal share for each
// later one.
type warmingBudget struct {
	left, reserve time.Duration
	workloads     int // yet to be warmed
}

func newWarmingBudget(total time.Duration, workloads int) warmingBudget {
	return warmingBudget{left: total, reserve: total / time.Duration(2*max(1, workloads)), workloads: workloads}
}

func (b *warmingBudget) next() time.Duration {
	return b.left - time.Duration(b.workloads-1)*b.reserve
}

func (b *warmingBudget) spend(d time.Duration) {
	b.left -= d
	b.workloads--
}
