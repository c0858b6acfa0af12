package workloads

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/bench/internal/report"
)

const (
	// replicaCacheBytes is about what a replica with one record takes of the page cache, with its inodes.
	replicaCacheBytes = 24 << 10
	// growthDiskBytes has inodes for the largest workload. The disks' images are sparse.
	growthDiskBytes = 64 << 30
	// growthTimeout is added to the time that a trial with many partitions may take.
	growthTimeout = 60 * time.Minute

	cleanRestart   = "stop and start all"
	electionFigure = "kill -9 of the controller to its successor's first answer"
)

// growth returns a workload with that many partitions, whose times are compared with those of a smaller one.
// With withIdle, it also measures what idle partitions cost.
func growth(partitions, smaller int, withIdle bool) Workload {
	name := func(partitions int) string { return fmt.Sprintf("scale-partitions-%d", partitions) }
	w := ikadaOnly(name(partitions), fmt.Sprintf("%d partitions of three replicas: creation, restarts, a power cut and a failover (needs root)", partitions),
		func(ctx context.Context, t *Trial) error { return t.measureGrowth(ctx, partitions, withIdle) })
	w.Unstarted, w.extraTime = true, func(Options) time.Duration { return growthTimeout }
	if smaller > 0 && withIdle {
		w.Targets = idleTargets
	}
	if smaller > 0 {
		w.Reference = report.Reference{Workload: name(smaller), Target: "≤ 12"}
	}
	return w
}

// measureGrowth times each event until every partition has acknowledged a new record.
func (t *Trial) measureGrowth(ctx context.Context, partitions int, withIdle bool) error {
	t.Cluster.Patience = growthTimeout / 4
	cutPower, err := t.mountDisks(growthDiskBytes)
	if err != nil {
		return err
	}
	if err := t.Cluster.Start(ctx); err != nil {
		return err
	}
	measureIdle := func() error { return nil }
	if withIdle {
		if measureIdle, err = t.prepareIdle(ctx, partitions); err != nil {
			return err
		}
	}
	var sweep *load.Sweep
	start := func() error { return t.Cluster.Start(ctx) }
	inSync := func() error { return t.awaitInSync(ctx) }
	for _, event := range []struct {
		name string
		// before is not timed.
		before, timed func() error
	}{
		{"create", inSync, func() (err error) { sweep, err = t.createForSweep(ctx, partitions); return err }},
		{cleanRestart, inSync, func() error {
			if err := t.Cluster.Stop(); err != nil {
				return err
			}
			return start()
		}},
		{"restart each in turn", inSync, func() error { return t.restartEach(ctx, 0) }},
		{"start after a power cut", cutPower, start},
		{"fail over", func() error { return t.awaitPreferredLeaders(ctx) }, func() error { return t.killController(ctx) }},
	} {
		if err := event.before(); err != nil {
			return fmt.Errorf("before the step %q: %w", event.name, err)
		}
		if err := t.prepareMemory(int64(partitions) * replicaCacheBytes / 4); err != nil {
			return err
		}
		began := time.Now()
		err = event.timed()
		took := time.Since(began)
		log.Printf("%s took %v", event.name, took.Round(time.Millisecond))
		if err == nil && event.name == cleanRestart {
			err = measureIdle()
		}
		if began = time.Now(); err == nil {
			err = sweep.Write(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", event.name, err)
		}
		t.recordTime(event.name+", and write to each", took+time.Since(began))
		log.Print(t.Figures[len(t.Figures)-1])
	}
	return t.recordPeak()
}

// createForSweep creates that many partitions, a topic at a time.
func (t *Trial) createForSweep(ctx context.Context, partitions int) (*load.Sweep, error) {
	first := len(t.topics)
	for range partitions / topicPartitions {
		if _, err := t.createTopic(ctx, topicPartitions, nil); err != nil {
			return nil, err
		}
	}
	return load.NewSweep(ctx, t.topics[first:], topicPartitions, t.Cluster.ClientOptions())
}

// killController records how long it takes until another controller answers.
func (t *Trial) killController(ctx context.Context) error {
	before, err := t.describeQuorum(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := t.Cluster.Broker(before.LeaderID).Kill(); err != nil {
		return err
	}
	_, err = t.describeQuorum(ctx)
	t.recordTime(electionFigure, time.Since(began))
	return err
}
