package workloads

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/bench/internal/machine"
)

const liveRate = 1000

var backlog = Workload{
	Name:    "backlog",
	About:   "consumers read a topic from disk while a producer sends 1,000 records a second to another",
	Targets: map[string]string{ThroughputFigure: "≥ 1×", "live acknowledgement p99": "≤ 1×"},
	run:     measureBacklog,
}

func measureBacklog(ctx context.Context, t *Trial) error {
	topic, old, err := t.openLoad(ctx, smallBatchSpec, nil)
	if err != nil {
		return err
	}
	defer old.Close()
	bytes := t.TrialMB * 1e6 / 3
	if _, err := old.Write(ctx, load.Limit{Duration: trialTimeout, Bytes: bytes}); err != nil {
		return err
	}
	_, live, err := t.openLoad(ctx, pacedSpec(liveRate), nil)
	if err != nil {
		return err
	}
	defer live.Close()
	// The first eviction writes everything out, which is no part of reading.
	if err := t.evict(topic); err != nil {
		return err
	}

	var written, read load.Result
	spent, err := t.meter(func() error {
		both, ctx := errgroup.WithContext(ctx)
		var finished atomic.Bool
		both.Go(func() (err error) {
			defer finished.Store(true)
			written, err = live.Run(ctx, load.Limit{Duration: t.Duration, Bytes: math.MaxInt32})
			return err
		})
		both.Go(func() (err error) {
			read, err = t.reread(ctx, old, topic, finished.Load)
			return err
		})
		return both.Wait()
	})
	if err != nil {
		return err
	}
	t.record(ThroughputFigure, megabytesPerSecond, megabytesPerSecondOf(read))
	t.recordPercentiles("live acknowledgement", written.Acknowledged, 99, 50)
	t.recordCostPerGigabyte(spent, read.Bytes)
	return nil
}

// reread reads the whole topic from disk, again and again until finished, and sums the passes.
func (t *Trial) reread(ctx context.Context, generator *load.Generator, topic string, finished func() bool) (sum load.Result, err error) {
	for {
		generator.Rewind()
		pass, err := generator.Read(ctx)
		sum.Bytes, sum.Elapsed = sum.Bytes+pass.Bytes, sum.Elapsed+pass.Elapsed
		if err != nil || finished() {
			return sum, err
		}
		if err := t.evict(topic); err != nil {
			return sum, err
		}
	}
}

func (t *Trial) evict(topic string) error {
	segments, err := t.segmentFiles(topic)
	if err == nil && len(segments) == 0 {
		err = errors.New("no segment of the backlog was found")
	}
	for _, path := range segments {
		err = errors.Join(err, machine.Evict(path))
	}
	return err
}
