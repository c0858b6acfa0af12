package workloads

import (
	"context"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

var singleRecords = Workload{
	Name:    "single-record",
	About:   "100 connections each send one 1 KiB record and wait for its acknowledgement",
	Targets: map[string]string{"requests": "≥ 1.5×"},
	run:     func(ctx context.Context, t *Trial) error { return t.measureRequests(ctx, 100) },
}

func (t *Trial) measureRequests(ctx context.Context, connections int) error {
	spec := load.Spec{Prebuilt: true, Pinned: true, Partitions: 12, Producers: connections, Consumers: 2, RecordBytes: 1024, Window: 1}
	return t.countWrites(ctx, "requests", spec, 1)
}

var transactions = Workload{
	Name:    "transactions",
	About:   "8 producers each commit transactions of ten 1 KiB records over 3 partitions",
	Targets: map[string]string{"commits": "≥ 1×"},
	run: func(ctx context.Context, t *Trial) error {
		spec := load.Spec{Partitions: 3, Producers: 8, Consumers: 1, RecordBytes: 1024, TransactionRecords: 10}
		return t.countWrites(ctx, "commits", spec, int64(spec.TransactionRecords))
	},
}

func (t *Trial) countWrites(ctx context.Context, name string, spec load.Spec, recordsEach int64) error {
	run, err := t.runTraffic(ctx, traffic{Spec: spec, smallWrites: true})
	if err != nil {
		return err
	}
	count := run.Records / recordsEach
	t.record(name, perSecond, float64(count)/run.Elapsed.Seconds())
	t.recordCostOfEach(run.cost, count)
	return nil
}
