package load

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A clientConsumer reads its share of the partitions and checks each record's place.
type clientConsumer struct {
	spec      Spec
	client    *kgo.Client
	expected  []uint64 // the next sequence, by partition and then producer
	latencies Latencies
}

func newClientConsumer(id int, topic string, spec Spec, opts []kgo.Opt) (consumer, error) {
	share := map[int32]kgo.Offset{}
	for partition := id; partition < spec.Partitions; partition += spec.Consumers {
		share[int32(partition)] = kgo.NewOffset().AtStart()
	}
	isolation := kgo.ReadUncommitted()
	if spec.TransactionRecords > 0 {
		isolation = kgo.ReadCommitted()
	}
	if len(spec.MirrorAddrs) > 0 {
		opts = append(slices.Clip(opts), kgo.SeedBrokers(spec.MirrorAddrs...))
	}
	client, err := kgo.NewClient(slices.Concat(opts, []kgo.Opt{
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: share}),
		kgo.FetchMaxWait(fetchWait),
		kgo.FetchIsolationLevel(isolation),
	})...)
	return &clientConsumer{spec: spec, client: client, expected: make([]uint64, spec.Partitions*spec.Producers)}, err
}

func (c *clientConsumer) run(ctx context.Context, unread *countdown) error {
	for {
		fetches := c.client.PollFetches(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("consuming: %w", err)
		}
		if err := c.accept(fetches, now()); err != nil {
			return err
		}
		unread.subtract(int64(fetches.NumRecords()))
	}
}

func (c *clientConsumer) accept(fetches kgo.Fetches, arrived time.Duration) error {
	for record := range fetches.RecordsAll() {
		if len(record.Value) != c.spec.RecordBytes {
			return misplaced(record, "%d bytes, want %d", len(record.Value), c.spec.RecordBytes)
		}
		got := readStamp(record.Value)
		if got.producer >= uint32(c.spec.Producers) {
			return misplaced(record, "unknown producer %d", got.producer)
		}
		expected := &c.expected[int(record.Partition)*c.spec.Producers+int(got.producer)]
		if got.sequence != *expected {
			return misplaced(record, "record %d of producer %d, want record %d", got.sequence, got.producer, *expected)
		}
		if *expected++; c.spec.Rate > 0 {
			c.latencies = append(c.latencies, arrived-got.due)
		}
	}
	return nil
}

func (c *clientConsumer) collect(result *Result) {
	result.Delivered = append(result.Delivered, c.latencies...)
	c.latencies = c.latencies[:0]
}

func (c *clientConsumer) close() { c.client.Close() }

func misplaced(record *kgo.Record, format string, args ...any) error {
	return fmt.Errorf("partition %d, offset %d: %s", record.Partition, record.Offset, fmt.Sprintf(format, args...))
}
