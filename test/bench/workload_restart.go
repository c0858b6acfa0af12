package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/internal/harness"
)

var fillSpec = load.Spec{Partitions: 12, Producers: 1, RecordBytes: 1024, BatchBytes: 1 << 20, Window: 3}

// restart uses a lone broker, so that nothing but its own recovery can bring the data back.
func restart(gigabytes int64) workload {
	return workload{
		name:         fmt.Sprintf("restart-%dgb", gigabytes),
		about:        fmt.Sprintf("one broker with %d GB on 12 partitions, from launch to ready after kill -9", gigabytes),
		slow:         true,
		freshBrokers: 1,
		only:         harness.Ikada,
		run:          func(ctx context.Context, t *trial) error { return t.measureRestarts(ctx, gigabytes*1e9) },
	}
}

func (t *trial) measureRestarts(ctx context.Context, bytes int64) error {
	topic, err := t.createTopic(ctx, fillSpec.Partitions)
	if err != nil {
		return err
	}
	if err := t.fillAndCrash(ctx, topic, bytes, "killed as the writes end"); err != nil {
		return err
	}
	// An orderly stop flushes everything.
	if err := t.cluster.Broker(1).Restart(ctx); err != nil {
		return err
	}
	return t.fillAndCrash(ctx, topic, 12e6, "killed with all but 25 MB flushed")
}

func (t *trial) fillAndCrash(ctx context.Context, topic string, bytes int64, name string) error {
	generator, err := load.Open(ctx, t.cluster.Addrs(), topic, fillSpec)
	if err != nil {
		return err
	}
	_, err = generator.Run(ctx, load.Limit{Duration: trialAllowance, Bytes: bytes})
	generator.Close()
	if err != nil {
		return err
	}
	written, err := t.countRecords(ctx, topic)
	if err != nil {
		return err
	}
	if err := t.cluster.Kill(); err != nil {
		return err
	}

	start := time.Now()
	if err := t.cluster.Start(ctx); err != nil {
		return err
	}
	kept, err := t.countRecords(ctx, topic)
	t.recordTime(name, time.Since(start))
	if err == nil && kept != written {
		return fmt.Errorf("%d records are stored after the restart, want %d", kept, written)
	}
	return err
}

// countRecords waits until every partition has a leader that answers.
func (t *trial) countRecords(ctx context.Context, topic string) (int64, error) {
	for {
		count, err := t.sumEndOffsets(ctx, topic)
		if err == nil || pause(ctx, 10*time.Millisecond) != nil {
			return count, err
		}
	}
}

func (t *trial) sumEndOffsets(ctx context.Context, topic string) (int64, error) {
	admin, err := t.admin(kgo.RequestRetries(0)) // the client's back-off would count as restart time
	if err != nil {
		return 0, err
	}
	defer admin.Close()
	ends, err := admin.ListEndOffsets(ctx, topic)
	if err != nil {
		return 0, err
	}
	var sum int64
	for _, end := range ends[topic] {
		sum += end.Offset
	}
	return sum, ends.Error()
}
