package workloads

import (
	"context"
	"log"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/report"
)

const (
	perReplicaFigure = "resident memory for each idle replica"
	keptFigure       = "throughput kept"
	// settleTime lets the brokers give up the buffers and the memory that a start has needed.
	settleTime = 50 * time.Second
)

var idleTargets = map[string]string{keptFigure: "≥ 90", idleCPUFigure: "< 5", perReplicaFigure: "< 3"}

// prepareIdle measures an empty cluster. The function that it returns compares that with the same cluster once it has
// the partitions and has been restarted. Every log then has a new leader epoch that no checkpoint has saved yet.
func (t *Trial) prepareIdle(ctx context.Context, partitions int) (measure func() error, err error) {
	empty, err := t.resident()
	if err != nil {
		return nil, err
	}
	alone, err := t.busyPartitionThroughput(ctx)
	return func() error {
		if err := t.awaitPreferredLeaders(ctx); err != nil {
			return err
		}
		if err := pause(ctx, settleTime); err != nil {
			return err
		}
		first := len(t.Figures)
		if err := t.recordIdle(ctx); err != nil {
			return err
		}
		full, err := t.resident()
		if err != nil {
			return err
		}
		t.record(perReplicaFigure, kibibytes, (full-empty)*1024/float64(partitions))
		beside, err := t.busyPartitionThroughput(ctx)
		t.record(keptFigure, percent, 100*beside/alone)
		t.record("throughput alone", megabytesPerSecond, alone)
		t.record("throughput beside idle partitions", megabytesPerSecond, beside)
		log.Print(t.Figures[first:])
		return err
	}, err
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
