package workloads

import (
	"context"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

func firstConsumer(protocol groupProtocol) Workload {
	return Workload{
		Name:         "first-consumer-" + string(protocol),
		About:        fmt.Sprintf("the first group member that a new cluster sees, %s protocol", protocol),
		Slow:         true,
		FreshBrokers: 3,
		run: func(ctx context.Context, t *Trial) error {
			topic, err := t.createSeededTopic(ctx, 3)
			if err != nil {
				return err
			}
			elapsed, err := t.timeFirstRecord(ctx, topic, protocol)
			t.recordTime("client start to first record", elapsed)
			return err
		},
	}
}

// seedSpec writes single records.
func seedSpec(partitions int) load.Spec {
	return load.Spec{Partitions: partitions, Producers: 1, RecordBytes: 600, BatchBytes: 1024, Window: 1}
}

// createSeededTopic makes a topic with one record in each partition.
func (t *Trial) createSeededTopic(ctx context.Context, partitions int) (string, error) {
	topic, generator, err := t.openLoad(ctx, seedSpec(partitions), nil)
	if err != nil {
		return "", err
	}
	generator.Close()
	return topic, nil
}

// timeFirstRecord starts a client with default settings in a new group.
func (t *Trial) timeFirstRecord(ctx context.Context, topic string, protocol groupProtocol) (time.Duration, error) {
	start := time.Now()
	m := &member{protocol: protocol}
	if err := m.join(t.Cluster.Addrs(), topic+"-first", topic); err != nil {
		return 0, err
	}
	defer m.client.Close()
	if err := m.client.PollFetches(ctx).Err(); err != nil {
		return 0, fmt.Errorf("waiting for the first record: %w", err)
	}
	return time.Since(start), m.checkProtocol()
}
