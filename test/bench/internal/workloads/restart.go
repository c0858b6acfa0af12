package workloads

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/internal/harness"
)

var fillSpec = load.Spec{Prebuilt: true, Partitions: 12, Producers: 1, Consumers: 2, RecordBytes: 1024, BatchBytes: 1 << 20, Window: 2}

// restart returns a workload that times a restart. It uses a single broker, so that only its own log recovery
// can bring the data back.
func restart(gigabytes int64) Workload {
	return Workload{
		Name:         fmt.Sprintf("restart-%dgb", gigabytes),
		About:        fmt.Sprintf("one broker with %d GB on 12 partitions, from launch to ready after kill -9", gigabytes),
		Slow:         true,
		FreshBrokers: 1,
		Only:         harness.Ikada,
		run:          func(ctx context.Context, t *Trial) error { return t.measureRestarts(ctx, gigabytes*1e9) },
	}
}

func (t *Trial) measureRestarts(ctx context.Context, bytes int64) error {
	topic, err := t.createTopic(ctx, fillSpec.Partitions, nil)
	if err != nil {
		return err
	}
	if err := t.fillAndCrash(ctx, topic, bytes, "killed as the writes end"); err != nil {
		return err
	}
	// An orderly stop flushes everything.
	if err := t.Cluster.Broker(1).Restart(ctx); err != nil {
		return err
	}
	return t.fillAndCrash(ctx, topic, 12e6, "killed with all but 25 MB flushed")
}

func (t *Trial) fillAndCrash(ctx context.Context, topic string, bytes int64, name string) error {
	generator, err := load.Open(ctx, t.Cluster.Addrs(), topic, fillSpec)
	if err != nil {
		return err
	}
	_, err = generator.Write(ctx, load.Limit{Duration: trialTimeout, Bytes: bytes})
	generator.Close()
	if err != nil {
		return err
	}
	written, err := t.countRecords(ctx, topic)
	if err != nil {
		return err
	}
	if err := t.Cluster.Kill(); err != nil {
		return err
	}

	start := time.Now()
	if err := t.Cluster.Start(ctx); err != nil {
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
func (t *Trial) countRecords(ctx context.Context, topic string) (count int64, err error) {
	err = load.Retry(ctx, func() (err error) {
		count, err = t.sumEndOffsets(ctx, topic)
		return err
	})
	return count, err
}

func (t *Trial) sumEndOffsets(ctx context.Context, topic string) (int64, error) {
	admin, err := t.admin(kgo.RequestRetries(0)) // the client's back-off would count as restart time
	if err != nil {
		return 0, err
	}
	defer admin.Close()
	return committedRecords(ctx, admin, topic)
}
