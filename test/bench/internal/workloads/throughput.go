package workloads

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// The workload and the figure that give a system's top rate.
const (
	TopRateWorkload  = "batch-16k"
	ThroughputFigure = "throughput"
)

// Five requests in flight are the most that an idempotent producer may have.
var smallBatchSpec = load.Spec{Prebuilt: true, Partitions: 12, Producers: 2, Consumers: 2, RecordBytes: 1024, BatchBytes: 16 << 10, Window: 5}

// Two requests to each broker are as much as the Java producer's buffer holds.
var largeBatchSpec = load.Spec{Prebuilt: true, Partitions: 12, Producers: 2, Consumers: 2, RecordBytes: 1024, BatchBytes: 1 << 20, Window: 2}

var smallBatches = Workload{
	Name:      TopRateWorkload,
	About:     "1 KiB records in 16 KiB batches on 12 partitions, consumers reading along",
	Targets:   map[string]string{ThroughputFigure: "≥ 2.5×", "broker CPU": "≤ 0.4×", residentFigure: "≤ 0.15×"},
	Reference: report.Reference{Workload: unsynced.Name, Figure: ThroughputFigure, Target: "≥ 0.75"},
	run:       throughput(traffic{Spec: smallBatchSpec}),
}

// unsynced leaves Kafka out, because that is how it runs batch-16k.
var unsynced = Workload{
	Name:  "batch-16k-unsynced",
	About: "batch-16k with Kafka's default for flush.messages, so that no write is synced",
	Only:  harness.Ikada,
	run:   throughput(traffic{Spec: smallBatchSpec, settings: topicSettings{"flush.messages": fmt.Sprint(int64(math.MaxInt64))}}),
}

var largeBatches = Workload{
	Name:      "batch-1m",
	About:     "1 KiB records in 1 MiB batches on 12 partitions, consumers reading along",
	Targets:   map[string]string{ThroughputFigure: "≥ 1×"},
	Reference: report.Reference{Workload: diskRate.Name, Figure: diskRateFigure, Target: "≥ 0.8, if below Kafka"},
	run:       throughput(traffic{Spec: largeBatchSpec}),
}

var wide = Workload{
	Name:    "batch-16k-wide",
	About:   "batch-16k on 1,000 partitions",
	Targets: map[string]string{ThroughputFigure: "≥ 2.5×"},
	run:     smallBatchesWith(func(spec *load.Spec) { spec.Partitions = 1000 }),
}

var deep = Workload{
	Name:  "batch-16k-deep",
	About: "batch-16k from 8 producers, so that four times as many requests are in flight",
	Only:  harness.Ikada,
	run:   smallBatchesWith(func(spec *load.Spec) { spec.Producers = 8 }),
}

var slowSync = Workload{
	Name:      "batch-16k-slow-sync",
	About:     "batch-16k-deep with 2 ms added to every sync, as on a cloud disk",
	Reference: report.Reference{Workload: deep.Name, Figure: ThroughputFigure, Target: "≥ 0.7"},
	Only:      harness.Ikada,
	SyncDelay: 2 * time.Millisecond,
	run:       deep.run,
}

func smallBatchesWith(change func(*load.Spec)) func(context.Context, *Trial) error {
	spec := smallBatchSpec
	change(&spec)
	return throughput(traffic{Spec: spec})
}

var encrypted = Workload{
	Name:    "tls",
	About:   "batch-16k with TLS for clients and between brokers",
	Targets: map[string]string{ThroughputFigure: "≥ 1×"},
	TLS:     true,
	run:     throughput(traffic{Spec: smallBatchSpec}),
}

func compressed(codec batch.Codec) Workload {
	spec := smallBatchSpec
	spec.RecordBytes, spec.Codec = 100, codec
	return Workload{
		Name:    codec.String(),
		About:   fmt.Sprintf("100-byte records of JSON, in 16 KiB batches compressed with %s", codec),
		Targets: map[string]string{ThroughputFigure: "≥ 1.5×"},
		run:     throughput(traffic{Spec: spec}),
	}
}

// throughput produces as fast as the brokers acknowledge. It gives
// no latency, which would be only the window divided by the throughput.
func throughput(tr traffic) func(context.Context, *Trial) error {
	return func(ctx context.Context, t *Trial) error {
		run, err := t.runTraffic(ctx, tr)
		if err != nil {
			return err
		}
		t.record(ThroughputFigure, megabytesPerSecond, megabytesPerSecondOf(run.Result))
		t.recordCostPerGigabyte(run.cost, run.Bytes)
		if tr.Codec != batch.None {
			t.record("compressed to", describing(percent), 100*float64(run.BatchBytes)/float64(run.Bytes))
		}
		return t.recordResident(residentFigure)
	}
}
