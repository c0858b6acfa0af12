package workloads

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

// The figures of power-cut that count lost records.
const (
	AcknowledgedLostFigure = "acknowledged and lost"
	ConsumedLostFigure     = "consumed and lost"
)

var powerCut = Workload{
	Name:         "power-cut",
	About:        "batch-16k on loop devices, until all three brokers lose power at once (needs root)",
	Targets:      map[string]string{AcknowledgedLostFigure: "0", ConsumedLostFigure: "0"},
	Slow:         true,
	FreshBrokers: 3,
	Unstarted:    true,
	run:          measurePowerCut,
}

func measurePowerCut(ctx context.Context, t *Trial) error {
	const spareBytes = 8 << 30 // the images are sparse
	cutPower, err := t.mountDisks(t.TrialMB*1e6 + spareBytes)
	if err != nil {
		return err
	}
	if err := t.Cluster.Start(ctx); err != nil {
		return err
	}
	topic, generator, err := t.openLoad(ctx, smallBatchSpec, nil)
	if err != nil {
		return err
	}
	defer generator.Close()
	rate, err := t.loadUntil(ctx, generator, cutPower)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute) // a partition may never come back
	defer cancel()
	start := time.Now()
	if err := t.Cluster.Start(ctx); err != nil {
		return err
	}
	ends, err := t.appendToEach(ctx, topic, smallBatchSpec.Partitions)
	if err != nil {
		return fmt.Errorf("writing after the power cut: %w", err)
	}
	recovery := time.Since(start)
	loss, err := generator.Audit(ctx, ends)
	if err != nil {
		return fmt.Errorf("reading after the power cut: %w", err)
	}
	t.record(AcknowledgedLostFigure, recordCount, float64(loss.AcknowledgedLost))
	t.record(ConsumedLostFigure, recordCount, float64(loss.ConsumedLost))
	t.record("acknowledged", describing(recordCount), float64(loss.Acknowledged))
	t.record("rate before the cut", describing(megabytesPerSecond), rate)
	t.recordTime("launch to a write on every partition", recovery)
	return nil
}

// loadUntil runs the load at full speed and calls fault under it, at a random moment in the second half of the
// trial's duration, or once the trial's bytes are written. It returns the MB/s that were acknowledged until then.
func (t *Trial) loadUntil(ctx context.Context, generator *load.Generator, fault func() error) (float64, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	start, before := time.Now(), generator.AcknowledgedBytes()
	ended := make(chan error, 1)
	go func() {
		const beyondTheFault = 4e9
		_, err := generator.Run(ctx, load.Limit{Duration: t.Duration + trialTimeout, Bytes: t.TrialMB*1e6 + beyondTheFault})
		ended <- err
	}()
	var written int64
	for due := t.Duration/2 + rand.N(t.Duration/2); written == 0 || (time.Since(start) < due && written < t.TrialMB*1e6); {
		select {
		case err := <-ended:
			return 0, errors.Join(errors.New("the load ended before the fault"), err)
		case <-time.After(5 * time.Millisecond):
			written = generator.AcknowledgedBytes() - before
		}
	}
	rate := float64(written) / 1e6 / time.Since(start).Seconds()
	err := fault()
	stop()
	<-ended //nolint:errcheck // The fault has broken the connections, so the load ends with an error.
	return rate, err
}

// appendToEach writes one record to each partition, and returns their offsets.
func (t *Trial) appendToEach(ctx context.Context, topic string, partitions int) ([]int64, error) {
	client, err := t.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1),
		kgo.MetadataMinAge(20*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	records := make([]*kgo.Record, partitions)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(i)}
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return nil, err
	}
	offsets := make([]int64, partitions)
	for i, record := range records {
		offsets[i] = record.Offset
	}
	return offsets, nil
}
