package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

// traffic is the outcome of a run of the generator, with what it cost.
type traffic struct {
	load.Result
	brokerCPU, generatorCPU time.Duration
	residentBytesPerBroker  int64
}

// runTraffic loads a new topic for the planned time or bytes, starting from the same memory state for every system.
func (t *trial) runTraffic(ctx context.Context, spec load.Spec) (traffic, error) {
	_, generator, err := t.openLoad(ctx, spec)
	if err != nil {
		return traffic{}, err
	}
	defer generator.Close()

	limit := load.Limit{Duration: t.plan.Duration, Bytes: t.plan.TrialMB * 1e6}
	if spec.Rate > 0 {
		limit.Bytes = min(limit.Bytes, int64(limit.Duration.Seconds()*float64(spec.Rate*spec.RecordBytes)))
	}
	brokers := int64(len(t.cluster.Brokers()))
	if !t.unmeasured {
		if err := cyclePageCache(t.plan.Dir, limit.Bytes*brokers); err != nil {
			return traffic{}, err
		}
	}

	before, err := t.cluster.Usage()
	if err != nil {
		return traffic{}, err
	}
	ownBefore := ownCPU()
	result, err := generator.Run(ctx, limit)
	if err != nil {
		return traffic{}, err
	}
	generatorCPU := ownCPU() - ownBefore
	after, err := t.cluster.Usage()
	if after.CompilerCPU > before.CompilerCPU {
		t.compilerPercent = 100 * float64(after.CompilerCPU-before.CompilerCPU) / float64(after.CPU-before.CPU)
	}
	return traffic{result, after.CPU - before.CPU, generatorCPU, after.ResidentBytes / brokers}, err
}

func (t *trial) recordPercentiles(name string, samples load.Latencies, percentiles ...float64) {
	for _, p := range percentiles {
		t.recordTime(fmt.Sprintf("%s p%v", name, p), samples.Percentile(p))
	}
}

func (t *trial) recordCost(run traffic) {
	gigabytes := float64(run.Bytes) / 1e9
	t.record("broker CPU", secondsPerGigabyte, run.brokerCPU.Seconds()/gigabytes)
	t.record("of which JIT compilers", unit{Symbol: "%"}, t.compilerPercent)
	t.record("resident memory per broker", mebibytes, float64(run.residentBytesPerBroker)/(1<<20))
	t.record("generator CPU", unit{Symbol: "s/GB"}, run.generatorCPU.Seconds()/gigabytes)
	t.record("mean batch", unit{Symbol: "KiB"}, float64(run.Bytes)/float64(run.Batches)/1024)
}
