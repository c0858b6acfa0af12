package workloads

import (
	"context"
	"errors"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/bench/internal/machine"
)

// traffic describes a load on a new topic.
type traffic struct {
	load.Spec
	settings topicSettings
	// smallWrites makes the figures count writes and not bytes. The records are read back only after the
	// measurement, and a trial writes a fifth of the usual bytes.
	smallWrites bool
}

// An outcome is what traffic did, with what it cost.
type outcome struct {
	load.Result
	cost cost
}

// runTraffic loads a new topic for the planned time or bytes, starting from the same memory state for every system.
func (t *Trial) runTraffic(ctx context.Context, tr traffic) (run outcome, err error) {
	_, generator, err := t.openLoad(ctx, tr.Spec, tr.settings)
	if err != nil {
		return outcome{}, err
	}
	defer generator.Close()

	limit, produce := load.Limit{Duration: t.Duration, Bytes: t.TrialMB * 1e6}, generator.Run
	if tr.Rate > 0 {
		limit.Bytes = min(limit.Bytes, int64(limit.Duration.Seconds()*float64(tr.Rate*tr.RecordBytes)))
	}
	if tr.smallWrites {
		limit.Bytes, produce = limit.Bytes/5, generator.Write
	}
	if err := t.prepareMemory(limit.Bytes); err != nil {
		return outcome{}, err
	}
	awaitProfiles := t.startProfiles(ctx)
	run.cost, err = t.meter(func() (err error) {
		run.Result, err = produce(ctx, limit)
		return err
	})
	if err = errors.Join(err, awaitProfiles()); err == nil && tr.smallWrites {
		_, err = generator.Read(ctx)
	}
	return run, err
}

// prepareMemory puts the page cache into a known state, just before a measured trial produces that many bytes.
func (t *Trial) prepareMemory(bytes int64) error {
	if t.Unmeasured {
		return nil
	}
	return machine.CyclePageCache(t.Dir, bytes*int64(len(t.Cluster.Brokers())))
}

func megabytesPerSecondOf(r load.Result) float64 { return float64(r.Bytes) / 1e6 / r.Elapsed.Seconds() }
