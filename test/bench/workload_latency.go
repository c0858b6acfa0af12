package main

import (
	"context"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

var fixedRateLatency = workload{
	name:  "latency",
	about: "1 KiB records at a fixed rate on 12 partitions, timed from the intended send",
	run: func(ctx context.Context, t *trial) error {
		run, err := t.runTraffic(ctx, load.Spec{
			Partitions: 12, Producers: 1, Consumers: 1, RecordBytes: 1024, BatchBytes: 16 << 10, Window: 1000, Rate: t.plan.Rate,
		})
		if err != nil {
			return err
		}
		t.recordPercentiles("end to end", run.Delivered, 50, 99, 99.9)
		t.recordPercentiles("acknowledgement", run.Acknowledged, 50, 99)
		t.record("rate reached", unit{Symbol: "records/s"}, float64(run.Records)/run.Elapsed.Seconds())
		t.recordCost(run)
		return nil
	},
}
