package workloads

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

// topicPartitions keeps a topic's creation within what Kafka's controller does in one step.
const topicPartitions = 1000

// gentleRetries have the Java client's back-off: prompt ones would keep the brokers busy describing thousands of partitions.
var gentleRetries = []kgo.Opt{kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond })}

var manyPartitions = Workload{
	Name:         "partitions-10000",
	About:        "10,000 partitions of three replicas: create and write to each, then again after kill -9 of a broker",
	Targets:      map[string]string{"create and write to each": "≤ 0.33×", "fail over and write to each": "≤ 0.33×", residentFigure: "< 300"},
	Slow:         true,
	FreshBrokers: 3,
	extraTime:    func(Options) time.Duration { return trialTimeout },
	run:          func(ctx context.Context, t *Trial) error { return t.measurePartitions(ctx, 10_000) },
}

func (t *Trial) measurePartitions(ctx context.Context, partitions int) error {
	start := time.Now()
	topics, err := t.spread(ctx, partitions)
	if err != nil {
		return err
	}
	defer topics.close()
	t.recordTime("create and write to each", time.Since(start))
	if err := t.awaitInSync(ctx); err != nil {
		return err
	}
	if err := t.recordResident(residentFigure); err != nil {
		return err
	}

	victim, err := t.choose(ctx, otherBroker)
	if err != nil {
		return err
	}
	start = time.Now()
	if err := victim.Kill(); err != nil {
		return err
	}
	if err := topics.each(func(g *load.Generator) error { return g.WriteToEach(ctx) }); err != nil {
		return err
	}
	t.recordTime("fail over and write to each", time.Since(start))
	if err := t.recordPeak(); err != nil {
		return err
	}
	return topics.each(func(g *load.Generator) error {
		_, err := g.Read(ctx)
		return err
	})
}

// generators holds one load generator for each of several topics.
type generators []*load.Generator

// spread creates that many partitions, a topic at a time, and then writes a record to each.
func (t *Trial) spread(ctx context.Context, partitions int) (all generators, err error) {
	defer func() {
		if err != nil {
			all.close()
		}
	}()
	spec := seedSpec(topicPartitions)
	spec.Consumers, spec.ClientOptions = 1, gentleRetries
	for range partitions / topicPartitions {
		topic, err := t.createTopic(ctx, topicPartitions, nil)
		if err != nil {
			return all, err
		}
		generator, err := load.Connect(ctx, t.Cluster.Addrs(), topic, spec)
		if err != nil {
			return all, err
		}
		all = append(all, generator)
	}
	return all, all.each(func(g *load.Generator) error { return g.WriteToEach(ctx) })
}

func (all generators) each(action func(*load.Generator) error) error {
	var actions errgroup.Group
	for _, g := range all {
		actions.Go(func() error { return action(g) })
	}
	return actions.Wait()
}

func (all generators) close() {
	for _, g := range all {
		g.Close()
	}
}
