package workloads

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// trialTimeout ends a trial that hangs. It is added to the time that the options give the trial.
const trialTimeout = 5 * time.Minute

// A Trial is one run of one workload on one cluster.
type Trial struct {
	Options
	Cluster *harness.Cluster
	// Unmeasured trials only warm the brokers.
	Unmeasured bool
	// ProfilePrefix, unless empty, starts the paths of the CPU profiles that are taken of the brokers under traffic.
	ProfilePrefix string

	// Figures are the results, with the most important first.
	Figures []report.Figure
	// CompilerPercent is the share of the brokers' CPU time that JIT compilers took during the traffic.
	CompilerPercent float64

	topics []string
	// login is nil unless the brokers ask for one.
	login *plain.Auth
}

// Run runs the workload, and leaves a warm cluster as it found it.
func (t *Trial) Run(ctx context.Context, w Workload) error {
	limit := t.Duration + t.Hold + trialTimeout
	if w.extraTime != nil {
		limit += w.extraTime(t.Options)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := w.run(ctx, t); err != nil {
		return err
	}
	for name := range w.Targets {
		if !slices.ContainsFunc(t.Figures, func(f report.Figure) bool { return f.Name == name }) {
			return fmt.Errorf("%q has a target but was not measured", name)
		}
	}
	if w.FreshBrokers > 0 || w.NoCluster {
		return nil
	}
	return t.deleteTopics(ctx)
}

func (t *Trial) record(name string, u report.Unit, value float64) {
	t.Figures = append(t.Figures, report.Figure{Name: name, Unit: u, Value: value})
}

func (t *Trial) recordTime(name string, d time.Duration) {
	t.record(name, milliseconds, d.Seconds()*1000)
}

func (t *Trial) recordPercentiles(name string, samples load.Latencies, percentiles ...float64) {
	for _, p := range percentiles {
		t.recordTime(fmt.Sprintf("%s p%v", name, p), samples.Percentile(p))
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
