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
	growthTimeout = 30 * time.Minute

	electionFigure = "kill -9 of the controller to its successor's first answer"
)

// growth returns a workload with that many partitions, whose times are compared with those of a smaller one.
func growth(partitions, smaller int) Workload {
	name := func(partitions int) string { return fmt.Sprintf("scale-partitions-%d", partitions) }
	w := ikadaOnly(name(partitions), fmt.Sprintf("%d partitions of three replicas: creation, restarts, a power cut and a failover (needs root)", partitions),
		func(ctx context.Context, t *Trial) error { return t.measureGrowth(ctx, partitions) })
	w.Unstarted, w.extraTime = true, func(Options) time.Duration { return growthTimeout }
	if smaller > 0 {
		w.Reference = report.Reference{Workload: name(smaller), Target: "≤ 12"}
	}
	return w
}

// measureGrowth times each event until every partition has acknowledged a new record.
func (t *Trial) measureGrowth(ctx context.Context, partitions int) error {
	cutPower, err := t.mountDisks(growthDiskBytes)
	if err != nil {
		return err
	}
	if err := t.Cluster.Start(ctx); err != nil {
		return err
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
		{"stop and start all", inSync, func() error {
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
		if err = event.timed(); err == nil {
			log.Printf("%s took %v", event.name, time.Since(began).Round(time.Millisecond))
			err = sweep.Write(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", event.name, err)
		}
		t.recordTime(event.name+", and write to each", time.Since(began))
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

const (
	idleReplicas     = 200_000
	perReplicaFigure = "resident memory for each idle replica"
	keptFigure       = "throughput kept"
)

var idlePartitions = func() Workload {
	w := ikadaOnly("scale-idle", "one busy partition, alone and beside 200,000 idle ones; then no traffic at all (needs root)", measureIdlePartitions)
	w.Targets = map[string]string{keptFigure: "≥ 90", idleCPUFigure: "< 5", perReplicaFigure: "< 3"}
	w.Unstarted, w.extraTime = true, func(Options) time.Duration { return growthTimeout }
	return w
}()

// settleTime lets the brokers give up the buffers and the memory that a start has needed.
const settleTime = 45 * time.Second

// measureIdlePartitions restarts the cluster once each partition has a record. Every log then has a new leader
// epoch, which no checkpoint has saved yet, as after any restart or failover.
func measureIdlePartitions(ctx context.Context, t *Trial) error {
	if _, err := t.mountDisks(growthDiskBytes); err != nil {
		return err
	}
	if err := t.Cluster.Start(ctx); err != nil {
		return err
	}
	empty, err := t.resident()
	if err != nil {
		return err
	}
	alone, err := t.busyPartitionThroughput(ctx)
	if err != nil {
		return err
	}
	if err := t.fillAndRestart(ctx, idleReplicas); err != nil {
		return err
	}
	if err := pause(ctx, settleTime); err != nil {
		return err
	}
	if err := t.recordIdle(ctx); err != nil {
		return err
	}
	full, err := t.resident()
	if err != nil {
		return err
	}
	t.record(perReplicaFigure, kibibytes, (full-empty)*1024/idleReplicas)
	beside, err := t.busyPartitionThroughput(ctx)
	t.record(keptFigure, percent, 100*beside/alone)
	t.record("throughput alone", megabytesPerSecond, alone)
	t.record("throughput beside idle partitions", megabytesPerSecond, beside)
	return err
}

func (t *Trial) fillAndRestart(ctx context.Context, partitions int) error {
	sweep, err := t.createForSweep(ctx, partitions)
	if err != nil {
		return err
	}
	if err := sweep.Write(ctx); err != nil {
		return err
	}
	if err := t.Cluster.Stop(); err != nil {
		return err
	}
	if err := t.Cluster.Start(ctx); err != nil {
		return err
	}
	return t.awaitPreferredLeaders(ctx)
}

// busyPartitionThroughput returns the median of several runs, because it must be accurate to a tenth.
func (t *Trial) busyPartitionThroughput(ctx context.Context) (float64, error) {
	spec := smallBatchSpec
	spec.Partitions, spec.Consumers = 1, 1
	var rates []float64
	for range 5 {
		inner := &Trial{Options: t.Options, Cluster: t.Cluster}
		if err := inner.Run(ctx, Workload{run: throughput(traffic{Spec: spec})}); err != nil {
			return 0, err
		}
		rates = append(rates, inner.Figures[0].Value)
	}
	return report.Median(rates), nil
}

const stopFigure = "SIGTERM to exit"

var dirtyStop = func() Workload {
	w := ikadaOnly("scale-stop", "one of three brokers stops, just after 10,000 new partitions have each had a write", measureDirtyStop)
	w.Targets = map[string]string{stopFigure: "≤ 1900"}
	return w
}()

func measureDirtyStop(ctx context.Context, t *Trial) error {
	sweep, err := t.createForSweep(ctx, 10_000)
	if err != nil {
		return err
	}
	if err := sweep.Write(ctx); err != nil {
		return err
	}
	victim, err := t.choose(ctx, otherBroker)
	if err != nil {
		return err
	}
	began := time.Now()
	err = victim.Stop()
	t.recordTime(stopFigure, time.Since(began))
	return err
}
