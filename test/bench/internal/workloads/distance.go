package workloads

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// distant returns batch-16k with that round trip between any two brokers. Clients stay close to all of them.
func distant(roundTrip time.Duration) Workload {
	return Workload{
		Name:       fmt.Sprintf("round-trip-%v", roundTrip),
		About:      fmt.Sprintf("batch-16k with a round trip of %v between brokers", roundTrip),
		Targets:    map[string]string{ThroughputFigure: "≥ 2×"},
		Namespaces: true,
		run:        withSlowLinks(harness.Slowness{Delay: roundTrip / 2}, throughput(traffic{Spec: smallBatchSpec})),
	}
}

func withSlowLinks(slowness harness.Slowness, run func(context.Context, *Trial) error) func(context.Context, *Trial) error {
	return func(ctx context.Context, t *Trial) error {
		restore, err := t.Cluster.SlowBrokerLinks(slowness)
		if err != nil {
			return err
		}
		return errors.Join(run(ctx, t), restore())
	}
}
