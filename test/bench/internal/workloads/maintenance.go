package workloads

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// The compacted topic gets compactedRate records a second, over compactedKeys keys.
const (
	compactedRate, compactedKeys = 2000, 1000
	compactedRecordBytes         = 1024
	// maintenanceLength makes a trial that many times as long as others, so that several segments come and go.
	maintenanceLength = 4
)

var (
	rollingTopic   = topicSettings{"segment.bytes": fmt.Sprint(16 << 20), "retention.bytes": fmt.Sprint(16 << 20)}
	compactedTopic = topicSettings{"cleanup.policy": "compact", "segment.bytes": fmt.Sprint(2 << 20), "min.cleanable.dirty.ratio": "0.1"}
)

var maintenanceLatency = Workload{
	Name:         "latency-maintenance",
	About:        "latency-half for four times as long, while segments roll and are deleted, and another topic is compacted",
	Targets:      map[string]string{"end to end p99.9": "≤ 0.5×"},
	NeedsTopRate: true,
	run:          measureDuringMaintenance,
}

// measureDuringMaintenance also reports how much retention and compaction have removed, which shows that they ran.
func measureDuringMaintenance(ctx context.Context, t *Trial) error {
	compacted, err := t.createTopic(ctx, 1, compactedTopic)
	if err != nil {
		return err
	}
	t.Duration *= maintenanceLength
	var written atomic.Int64
	writing, stop := context.WithCancel(ctx)
	var writer errgroup.Group
	writer.Go(func() error { return t.writeKeys(writing, compacted, &written) })
	err = t.measureAtHalfRate(ctx, rollingTopic)
	stop()
	if err := errors.Join(err, writer.Wait()); err != nil {
		return err
	}

	admin, err := t.admin()
	if err != nil {
		return err
	}
	defer admin.Close()
	rolling := t.topics[len(t.topics)-1]
	starts, startsErr := admin.ListStartOffsets(ctx, rolling)
	ends, endsErr := admin.ListEndOffsets(ctx, rolling)
	stored, err := t.storedBytes(compacted)
	replicas := float64(len(t.Cluster.Brokers()))
	t.record("deleted by retention", describing(percent), 100*float64(starts[rolling][0].Offset)/float64(ends[rolling][0].Offset))
	t.record("removed by compaction", describing(percent), max(0, 100-100*float64(stored)/replicas/float64(max(1, written.Load()))))
	return errors.Join(err, startsErr, endsErr)
}

// writeKeys writes the same keys again and again until ctx ends, and counts the bytes.
func (t *Trial) writeKeys(ctx context.Context, topic string, written *atomic.Int64) error {
	client, err := t.client(kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer client.Close()
	const turnsPerSecond = 20
	value, ticker := make([]byte, compactedRecordBytes), time.NewTicker(time.Second/turnsPerSecond)
	defer ticker.Stop()
	for next := 0; ; <-ticker.C {
		records := make([]*kgo.Record, compactedRate/turnsPerSecond)
		for i := range records {
			records[i] = &kgo.Record{Key: fmt.Append(nil, next%compactedKeys), Value: value}
			next++
		}
		if err := client.ProduceSync(context.WithoutCancel(ctx), records...).FirstErr(); err != nil {
			return err
		}
		written.Add(int64(len(records) * compactedRecordBytes))
		select {
		case <-ctx.Done():
			return nil
		default:
		}
	}
}
