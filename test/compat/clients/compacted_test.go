//go:build compat

package clients_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

// compactedLog is a partition with batches that compaction has emptied: two at offsets 3 and 4, three from 7,
// and two at its end.
type compactedLog struct {
	client
	topic string
	// kept are the records that remain.
	kept []drivers.Record
}

// newCompactedLog gives each write a producer of its own, whose newest batch compaction keeps even when it is empty.
func newCompactedLog(t *testing.T, c client) *compactedLog {
	l := &compactedLog{client: c, topic: c.bed.Topic(t, 1, map[string]*string{
		"cleanup.policy": new("compact"), "segment.ms": new("500"), "min.cleanable.dirty.ratio": new("0"), "delete.retention.ms": new("0"),
	})}
	for offset, key := range []string{"a", "b", "c", "k", "k", "k", "d", "m", "m", "m", "m", "z"} {
		if record := l.write(t, key, []byte("value")); slices.Contains([]int{0, 1, 2, 5, 6, 10}, offset) {
			l.kept = append(l.kept, record)
		}
	}
	l.write(t, "z", nil)
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: l.topic, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	request.Topics[0].Partitions[0].FetchOffset, request.Topics[0].Partitions[0].PartitionMaxBytes = 12, 1<<20
	observer := c.bed.Client(t)
	testbed.Eventually(t, func(check *assert.CollectT) {
		topics, err := c.bed.Admin.ListTopics(t.Context(), l.topic)
		require.NoError(check, err)
		request.Topics[0].TopicID = topics[l.topic].ID
		response, err := request.RequestWith(t.Context(), observer.Broker(int(topics[l.topic].Partitions[0].Leader)))
		require.NoError(check, err)
		var last kmsg.RecordBatch
		require.NoError(check, last.ReadFrom(response.Topics[0].Partitions[0].RecordBatches))
		assert.Zero(check, last.NumRecords, "the tombstone is still there")
	})
	return l
}

func (l *compactedLog) write(t *testing.T, key string, value []byte) drivers.Record {
	producer := l.bed.Client(t)
	defer producer.Close()
	record, err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: l.topic, Key: []byte(key), Value: value}).First()
	require.NoError(t, err)
	return drivers.FromFranz(record)
}

// expectEach checks that each consumer gets the kept records from its offset on, and then one more record, once each.
func (l *compactedLog) expectEach(t *testing.T, consumers map[int64]*consumer) {
	expect := func() {
		for offset, reader := range consumers {
			var want []drivers.Record
			for _, record := range l.kept {
				if record.Offset >= offset {
					want = append(want, record)
				}
			}
			reader.expect(t, want)
		}
	}
	expect()
	time.Sleep(time.Second) // A consumer that loses its place at the empty end of the log does so meanwhile.
	l.kept = append(l.kept, l.write(t, "later", []byte("value")))
	expect()
}

// kafkaGoAt is a Driver whose consumer starts at an offset.
type kafkaGoAt struct {
	drivers.Driver
	offset int64
}

func (k kafkaGoAt) Consume(ctx context.Context, job drivers.Job, report func(drivers.Event)) error {
	return drivers.ConsumeWithKafkaGo(ctx, job, k.offset, report)
}

func TestEveryClientReadsPastEmptiedBatches(t *testing.T) {
	if testbed.System() != "ikada" {
		t.Skip("Kafka compacts only once a later write has rolled the segment, and kafka-go cannot read such a log from it")
	}
	bed := testbed.Start(t, map[string]string{"log.cleaner.backoff.ms": "100", "log.retention.check.interval.ms": "100"})
	for _, library := range libraries {
		t.Run(library.name, func(t *testing.T) {
			t.Parallel()
			l := newCompactedLog(t, client{bed, library.start(t), drivers.ClassicProtocol})
			l.expectEach(t, map[int64]*consumer{0: l.consume(t, l.job(l.topic))})
		})
	}
	t.Run("kafka-go", func(t *testing.T) {
		t.Parallel()
		l, consumers := newCompactedLog(t, client{bed: bed}), map[int64]*consumer{}
		for offset := range int64(13) {
			consumers[offset] = client{driver: kafkaGoAt{offset: offset}}.consume(t, l.job(l.topic))
		}
		l.expectEach(t, consumers)
	})
}
