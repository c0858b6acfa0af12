package workloads

import (
	"context"
	"errors"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

var halfRateLatency = Workload{
	Name:         "latency-half",
	About:        "the requests of batch-16k on a schedule, at half of Kafka's throughput there",
	Targets:      map[string]string{"end to end p99": "≤ 0.5×", "end to end p99.9": "≤ 0.5×"},
	NeedsTopRate: true,
	run:          func(ctx context.Context, t *Trial) error { return t.measureAtHalfRate(ctx, nil) },
}

func (t *Trial) measureAtHalfRate(ctx context.Context, settings topicSettings) error {
	spec := smallBatchSpec
	if spec.Rate = int(t.TopRate * 1e6 / 2 / float64(spec.RecordBytes)); spec.Rate == 0 {
		return errors.New("the top rate is unknown: " + TopRateWorkload + " must succeed first, or -top-rate give it")
	}
	run, err := t.runTraffic(ctx, traffic{Spec: spec, settings: settings})
	if err != nil {
		return err
	}
	t.recordPercentiles("end to end", run.Delivered, 99, 99.9, 50)
	t.record("rate offered", describing(megabytesPerSecond), t.TopRate/2)
	t.record("rate reached", describing(megabytesPerSecond), megabytesPerSecondOf(run.Result))
	t.recordCostPerGigabyte(run.cost, run.Bytes)
	return nil
}

// pacedSpec is a client library that sends each record when it is due, and batches only what has had to wait.
func pacedSpec(rate int) load.Spec {
	return load.Spec{Partitions: 12, Producers: 1, Consumers: 1, RecordBytes: 1024, BatchBytes: 16 << 10, Window: 1000, Rate: rate}
}

var lightLatency = Workload{
	Name:  "latency-light",
	About: "1 KiB records at -rate on 12 partitions, from a producer that does not linger",
	run: func(ctx context.Context, t *Trial) error {
		run, err := t.runTraffic(ctx, traffic{Spec: pacedSpec(t.Rate)})
		if err != nil {
			return err
		}
		t.recordPercentiles("end to end", run.Delivered, 50, 99, 99.9)
		t.recordPercentiles("acknowledgement", run.Acknowledged, 50, 99)
		t.record("records", describing(perSecond), float64(run.Records)/run.Elapsed.Seconds())
		t.recordCostOfEach(run.cost, run.Records)
		return nil
	},
}
