package workloads

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

var startup = Workload{
	Name:         "startup",
	About:        "three empty brokers, from launch to the first acks=all write, and then idle",
	Targets:      map[string]string{"launch to first write": "≤ 0.2×", "idle " + residentFigure: "< 50 and ≤ 0.15×"},
	Slow:         true,
	FreshBrokers: 3,
	Unstarted:    true,
	run:          measureStartup,
}

func measureStartup(ctx context.Context, t *Trial) error {
	// Launching Kafka first formats its directories, which is not counted.
	var launching errgroup.Group
	for _, b := range t.Cluster.Brokers() {
		launching.Go(b.Launch)
	}
	if err := launching.Wait(); err != nil {
		return err
	}
	start := time.Now()

	var topic string
	err := load.Retry(ctx, func() (err error) {
		topic, err = t.createTopic(ctx, 1, nil, kgo.RequestRetries(0))
		return err
	})
	if err != nil {
		return err
	}
	spec := seedSpec(1)
	spec.Consumers, spec.ClientOptions = 1, promptRetries
	generator, err := load.Open(ctx, t.Cluster.Addrs(), topic, spec)
	if err != nil {
		return err
	}
	t.recordTime("launch to first write", time.Since(start))
	_, err = generator.Read(ctx)
	generator.Close()
	if err != nil {
		return err
	}
	return t.recordIdle(ctx)
}
