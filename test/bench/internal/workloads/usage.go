package workloads

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/ikada-io/ikada/test/bench/internal/machine"
)

const (
	residentFigure = "resident memory"
	peakFigure     = "peak resident memory"
	idleCPUFigure  = "idle CPU per broker"
)

// A cost is the processor time spent on some work.
type cost struct{ brokers, kernelThreads, generator time.Duration }

func (t *Trial) meter(work func() error) (cost, error) {
	kernelBefore, kernelErr := machine.ReadKernelCPU()
	before, err := t.Cluster.Usage()
	if err := errors.Join(err, kernelErr); err != nil {
		return cost{}, err
	}
	ownBefore := machine.OwnCPU()
	if err := work(); err != nil {
		return cost{}, err
	}
	own := machine.OwnCPU() - ownBefore
	after, err := t.Cluster.Usage()
	kernelAfter, kernelErr := machine.ReadKernelCPU()
	if after.CompilerCPU > before.CompilerCPU {
		t.CompilerPercent = 100 * float64(after.CompilerCPU-before.CompilerCPU) / float64(after.CPU-before.CPU)
	}
	return cost{after.CPU - before.CPU, kernelAfter.Since(kernelBefore), own}, errors.Join(err, kernelErr)
}

func (t *Trial) recordCompilers() {
	t.record("of which JIT compilers", describing(percent), t.CompilerPercent)
}

func (t *Trial) recordCostPerGigabyte(c cost, bytes int64) {
	gigabytes := float64(bytes) / 1e9
	t.record("broker CPU", secondsPerGigabyte, c.brokers.Seconds()/gigabytes)
	t.recordCompilers()
	t.record("broker CPU with kernel threads", secondsPerGigabyte, (c.brokers+c.kernelThreads).Seconds()/gigabytes)
	t.record("generator CPU", describing(secondsPerGigabyte), c.generator.Seconds()/gigabytes)
}

func (t *Trial) recordCostOfEach(c cost, count int64) {
	t.record("broker CPU for each", microseconds, float64(c.brokers.Microseconds())/float64(count))
	t.recordCompilers()
	t.record("generator CPU for each", describing(microseconds), float64(c.generator.Microseconds())/float64(count))
}

// resident returns the mean resident set of the running brokers, in MiB.
func (t *Trial) resident() (float64, error) {
	sizes, err := t.memory(func(status procfs.ProcStatus) uint64 { return status.VmRSS })
	var sum float64
	for _, size := range sizes {
		sum += size
	}
	return sum / float64(len(sizes)), err
}

func (t *Trial) recordResident(name string) error {
	mean, err := t.resident()
	t.record(name, mebibytes, mean)
	return err
}

// recordPeak records the largest resident set that any running broker has had.
func (t *Trial) recordPeak() error {
	sizes, err := t.memory(func(status procfs.ProcStatus) uint64 { return status.VmHWM })
	if err == nil {
		t.record(peakFigure, mebibytes, slices.Max(sizes))
	}
	return err
}

// memory returns one size for each running broker, in MiB.
func (t *Trial) memory(size func(procfs.ProcStatus) uint64) (sizes []float64, err error) {
	for _, b := range t.Cluster.Brokers() {
		if !b.Running() {
			continue
		}
		proc, err := procfs.NewProc(b.PID())
		if err != nil {
			return nil, err
		}
		status, err := proc.NewStatus()
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, float64(size(status))/(1<<20))
	}
	if len(sizes) == 0 {
		return nil, errors.New("no broker is running")
	}
	return sizes, nil
}

// recordIdle leaves the brokers alone for the hold, and records what they use then.
func (t *Trial) recordIdle(ctx context.Context) error {
	start := time.Now()
	spent, err := t.meter(func() error { return pause(ctx, t.Hold) })
	if err != nil {
		return err
	}
	t.record(idleCPUFigure, percentOfCore, 100*spent.brokers.Seconds()/time.Since(start).Seconds()/float64(len(t.Cluster.Brokers())))
	return t.recordResident("idle " + residentFigure)
}
