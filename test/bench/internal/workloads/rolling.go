package workloads

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/internal/harness"
)

var rollingRestart = Workload{
	Name:         "rolling-restart",
	About:        "a steady producer, while each broker in turn gets SIGTERM and starts again",
	Targets:      map[string]string{stallFigure: "≤ 500 and ≤ 1×"},
	Slow:         true,
	FreshBrokers: 3,
	run:          func(ctx context.Context, t *Trial) error { return t.measureRoll(ctx) },
}

func (t *Trial) measureRoll(ctx context.Context) error {
	// A stall is never split between two runs, as each waits for all its records.
	const runLength = 3 * time.Second
	generator, calm, err := t.openSteady(ctx, runLength)
	if err != nil {
		return err
	}
	defer generator.Close()
	var longest time.Duration
	var rolled atomic.Bool
	both, during := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		for err == nil && !rolled.Load() {
			var run load.Result
			run, err = generator.Write(during, load.Limit{Duration: runLength, Bytes: math.MaxInt32})
			longest = max(longest, run.LongestGap)
		}
		return err
	})
	both.Go(func() error {
		defer rolled.Store(true)
		if err := t.restartEach(during, calmBeforeFault); err != nil {
			return err
		}
		return pause(during, t.Hold)
	})
	if err := both.Wait(); err != nil {
		return err
	}
	partitions, err := t.describePartitions(ctx)
	if err != nil {
		return err
	}
	var preferred float64
	for _, p := range partitions {
		if p.Leader == p.Replicas[0] {
			preferred++
		}
	}
	t.recordTime(stallFigure, longest)
	t.record("longest gap before the fault", describing(milliseconds), calm.Seconds()*1000)
	t.record("led by the preferred replica afterwards", percent, 100*preferred/float64(len(partitions)))
	_, err = generator.Read(ctx)
	return err
}

// restartEach restarts the brokers in turn, each after a pause, and the controller last.
func (t *Trial) restartEach(ctx context.Context, calm time.Duration) error {
	quorum, err := t.describeQuorum(ctx)
	if err != nil {
		return err
	}
	last := t.Cluster.Broker(quorum.LeaderID)
	for _, b := range append(slices.DeleteFunc(t.Cluster.Brokers(), func(b *harness.Broker) bool { return b == last }), last) {
		if err := pause(ctx, calm); err != nil {
			return err
		}
		if err := b.Restart(ctx); err != nil {
			return err
		}
		if err := t.awaitInSync(ctx); err != nil {
			return err
		}
	}
	return nil
}
