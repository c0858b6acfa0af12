package main

import (
	"context"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

var smallBatches = workload{
	name:  "batch-16k",
	about: "1 KiB records in 16 KiB batches on 12 partitions, consumers reading along",
	run:   throughput(load.Spec{Partitions: 12, Producers: 2, Consumers: 2, RecordBytes: 1024, BatchBytes: 16 << 10, Window: 10}),
}

var largeBatches = workload{
	name:  "batch-1m",
	about: "1 KiB records in 1 MiB batches on 12 partitions, consumers reading along",
	run:   throughput(load.Spec{Partitions: 12, Producers: 2, Consumers: 2, RecordBytes: 1024, BatchBytes: 1 << 20, Window: 3}),
}

// throughput produces as fast as the brokers acknowledge.
func throughput(spec load.Spec) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		run, err := t.runTraffic(ctx, spec)
		if err != nil {
			return err
		}
		t.record("throughput", megabytesPerSecond, float64(run.Bytes)/1e6/run.Elapsed.Seconds())
		t.recordPercentiles("acknowledgement", run.Acknowledged, 50, 99)
		t.recordPercentiles("end to end", run.Delivered, 50, 99)
		t.recordCost(run)
		return nil
	}
}
