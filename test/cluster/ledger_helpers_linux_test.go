package cluster_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// A ledger remembers every record of a topic that was acknowledged or consumed. Unlike traffic, it allows
// several writers, and its clients end with a fault, so that no retry can make up for a loss.
type ledger struct {
	*topic
	mu sync.Mutex
	// promised holds the checksum of the value at each place.
	promised map[place]uint32
	ends     map[int32]int64
}

type place struct {
	partition int32
	offset    int64
}

func newLedger(tp *topic) *ledger {
	return &ledger{topic: tp, promised: map[place]uint32{}, ends: map[int32]int64{}}
}

func (l *ledger) note(record *kgo.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at, sum := place{record.Partition, record.Offset}, crc32.ChecksumIEEE(record.Value)
	if earlier, known := l.promised[at]; known {
		assert.Equal(l.t, earlier, sum, "%s has shown two records at %+v", l.name, at)
	}
	l.promised[at], l.ends[at.partition] = sum, max(l.ends[at.partition], at.offset+1)
}

// A writer describes a producer that sends a record of that size to each partition, again and again.
type writer struct {
	bytes int
	pause time.Duration
	acks  kgo.Acks
}

var (
	smallWriter   = writer{300, time.Millisecond, kgo.AllISRAcks()}
	largeWriter   = writer{600 << 10, 30 * time.Millisecond, kgo.AllISRAcks()}
	acksOneWriter = writer{5000, time.Millisecond, kgo.LeaderAck()}
)

func (l *ledger) newWriter(w writer) *kgo.Client {
	opts := []kgo.Opt{
		kgo.DefaultProduceTopic(l.name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RequiredAcks(w.acks),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1),
		kgo.MaxBufferedRecords(8 * int(l.partitions)),
	}
	if w.acks != kgo.AllISRAcks() {
		opts = append(opts, kgo.DisableIdempotentWrite())
	}
	return newClient(l.t, l.cluster, opts...)
}

func (l *ledger) randomRow(bytes int) (records []*kgo.Record) {
	for partition := range l.partitions {
		value := make([]byte, bytes)
		rand.Read(value)
		records = append(records, &kgo.Record{Partition: partition, Value: value})
	}
	return records
}

// startLoad starts the writers and a consumer. awaitProgress waits until each has been through several more rows.
func (l *ledger) startLoad(writers ...writer) (awaitProgress, stop func()) {
	ctx, cancel := context.WithCancel(l.t.Context())
	var running sync.WaitGroup
	counts := make(positions, len(writers)+1)
	consumer := l.newConsumer(l.ends)
	for i, w := range writers {
		producer := l.newWriter(w)
		running.Go(func() { l.write(ctx, producer, w, &counts[i]) })
	}
	running.Go(func() {
		defer consumer.Close()
		for ctx.Err() == nil {
			for record := range consumer.PollFetches(ctx).RecordsAll() {
				l.note(record)
				counts[len(writers)].Add(1)
			}
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	l.t.Cleanup(stop)
	return func() {
		l.t.Helper()
		goal := counts.lowest() + 3*int64(l.partitions)
		eventually.True(l.t, "each client of "+l.name+" has made progress", func() bool { return counts.lowest() >= goal })
	}, stop
}

func (l *ledger) write(ctx context.Context, producer *kgo.Client, w writer, acknowledged *atomic.Int64) {
	var unanswered sync.WaitGroup
	defer unanswered.Wait()
	defer producer.Close()
	for ; ctx.Err() == nil; time.Sleep(w.pause) {
		for _, record := range l.randomRow(w.bytes) {
			unanswered.Add(1)
			producer.Produce(ctx, record, func(record *kgo.Record, err error) {
				defer unanswered.Done()
				if err == nil {
					l.note(record)
					acknowledged.Add(1)
				}
			})
		}
	}
}

func (l *ledger) newConsumer(from map[int32]int64) *kgo.Client {
	offsets := map[int32]kgo.Offset{}
	for partition := range l.partitions {
		offsets[partition] = kgo.NewOffset().At(from[partition])
	}
	return newClient(l.t, l.cluster, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{l.name: offsets}), kgo.ConsumeResetOffset(kgo.NoResetOffset()))
}

// audit writes to each partition, reads the topic up to there, and returns the places whose records are gone.
// The topic must have no gap. What was read then takes the place of the earlier promises. No load may be running.
func (l *ledger) audit() (lost []string) {
	l.t.Helper()
	promised := l.promised
	l.promised, l.ends = map[place]uint32{}, map[int32]int64{}
	ctx, producer, consumer := testContext(l.t), l.newWriter(smallWriter), l.newConsumer(nil)
	defer producer.Close()
	defer consumer.Close()
	last := l.randomRow(smallWriter.bytes)
	require.NoError(l.t, producer.ProduceSync(ctx, last...).FirstErr(), "writing to %s", l.name)
	for _, end := range last {
		for l.ends[end.Partition] <= end.Offset {
			fetches := consumer.PollFetches(ctx)
			require.NoError(l.t, fetches.Err(), "reading %s at %v", l.name, l.ends)
			for record := range fetches.RecordsAll() {
				require.Equal(l.t, l.ends[record.Partition], record.Offset, "%s-%d has a gap", l.name, record.Partition)
				l.note(record)
			}
		}
	}
	for at, sum := range promised {
		if found, ok := l.promised[at]; !ok || found != sum {
			lost = append(lost, fmt.Sprintf("%s-%d at %d", l.name, at.partition, at.offset))
		}
	}
	return lost
}

func (l *ledger) requireNothingLost() {
	l.t.Helper()
	lost := l.audit()
	require.Zero(l.t, len(lost), "records are lost, such as %v", lost[:min(len(lost), 10)]) //nolint:testifylint // Empty would print them all
}
