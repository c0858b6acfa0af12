package workloads

import (
	"context"
	"fmt"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/test/bench/internal/load"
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
	Name:    TopRateWorkload,
	About:   "1 KiB records in 16 KiB batches on 12 partitions, consumers reading along",
	Targets: map[string]string{ThroughputFigure: "≥ 2×", "broker CPU": "≤ 0.5×", residentFigure: "≤ 0.15×"},
	run:     throughput(traffic{Spec: smallBatchSpec}),
}

var largeBatches = Workload{
	Name:    "batch-1m",
	About:   "the same in 1 MiB batches",
	Targets: map[string]string{ThroughputFigure: "≥ 1.2×"},
	run:     throughput(traffic{Spec: largeBatchSpec}),
}

var flushed = Workload{
	Name:    "flush",
	About:   "batch-16k with flush.messages=1",
	Targets: map[string]string{ThroughputFigure: "≥ 2×"},
	run:     throughput(traffic{Spec: smallBatchSpec, settings: topicSettings{"flush.messages": "1"}}),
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
