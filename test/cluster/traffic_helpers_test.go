package cluster_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// A topic has one writer at a time, and each record's value names the partition and offset at which it
// belongs. So if every record is at the offset that it names, none was lost, duplicated or reordered.

const valueBytes = 1000

func valueAt(partition int32, offset int64) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%3d:%15d;", partition, offset), valueBytes/20)
}

// checkPlace returns an error unless the record is at the offset that its value names.
func checkPlace(record *kgo.Record) error {
	if !bytes.Equal(record.Value, valueAt(record.Partition, record.Offset)) {
		return fmt.Errorf("offset %d of partition %d holds %.20q", record.Offset, record.Partition, record.Value)
	}
	return nil
}

// newProducer returns an idempotent acks=all producer that retries for ever.
func (tp *topic) newProducer() *kgo.Client {
	return newClient(tp.t, tp.cluster,
		kgo.DefaultProduceTopic(tp.name),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(64<<10),
		kgo.ProducerLinger(0),
		kgo.MaxBufferedRecords(1000),
		kgo.UnknownTopicRetries(-1),
		kgo.StopProducerOnDataLossDetected(),
	)
}

// row returns the record that belongs at offset in each partition.
func (tp *topic) row(offset int64) []*kgo.Record {
	var records []*kgo.Record
	for partition := range tp.partitions {
		records = append(records, &kgo.Record{Partition: partition, Value: valueAt(partition, offset)})
	}
	return records
}

// rows returns the records that belong at the offsets [from, to) of every partition.
func (tp *topic) rows(from, to int64) (records []*kgo.Record) {
	for offset := from; offset < to; offset++ {
		records = append(records, tp.row(offset)...)
	}
	return records
}

// write fills the offsets [from, to) of every partition.
func (tp *topic) write(from, to int64) {
	tp.t.Helper()
	for _, result := range tp.newProducer().ProduceSync(testContext(tp.t), tp.rows(from, to)...) {
		require.NoError(tp.t, result.Err)
		require.NoError(tp.t, checkPlace(result.Record))
	}
}

// requireHolds checks with a new consumer that each partition holds exactly its first count records.
func (tp *topic) requireHolds(count int64) {
	tp.t.Helper()
	r := tp.newReader()
	for ctx := testContext(tp.t); r.next.lowest() < count; {
		require.NoError(tp.t, r.poll(ctx), "having read %d of %d records of every partition", r.next.lowest(), count)
	}
	eventually.NoError(tp.t, func(ctx context.Context) error {
		ends, err := tp.admin.ListEndOffsets(ctx, tp.name)
		for partition := range tp.partitions {
			if end := ends[tp.name][partition]; end.Offset != count {
				return errors.Join(err, fmt.Errorf("partition %d does not end at %d: %+v", partition, count, end))
			}
		}
		return err
	})
}

// positions holds an offset for each partition.
type positions []atomic.Int64

func (p positions) lowest() int64 {
	lowest := p[0].Load()
	for i := range p {
		lowest = min(lowest, p[i].Load())
	}
	return lowest
}

// advance moves past a record, which must be the next of its partition and in its place.
func (p positions) advance(record *kgo.Record) error {
	if want := p[record.Partition].Add(1) - 1; record.Offset != want {
		return fmt.Errorf("partition %d gave offset %d, want %d", record.Partition, record.Offset, want)
	}
	return checkPlace(record)
}

// reader is a consumer that checks that each record is the next one of its partition.
type reader struct {
	client *kgo.Client
	next   positions
}

// newReader returns a reader that starts at offset 0, and reports a truncation instead of skipping it.
func (tp *topic) newReader() *reader {
	client := newClient(tp.t, tp.cluster, kgo.ConsumeTopics(tp.name),
		kgo.ConsumeStartOffset(kgo.NewOffset().At(0)), kgo.ConsumeResetOffset(kgo.NoResetOffset()))
	return &reader{client, make(positions, tp.partitions)}
}

func (r *reader) poll(ctx context.Context) error {
	fetches := r.client.PollFetches(ctx)
	for record := range fetches.RecordsAll() {
		if err := r.next.advance(record); err != nil {
			return err
		}
	}
	return fetches.Err()
}

// traffic is a producer that writes without pause and a consumer that reads along.
type traffic struct {
	topic        *topic
	producer     *kgo.Client
	reader       *reader
	sent         atomic.Int64 // records per partition
	acknowledged positions

	ctx         context.Context // its cause is the first violation
	fail        context.CancelCauseFunc
	stopWriting chan struct{}
	sending     sync.Mutex // held by pause
	writing     sync.WaitGroup
	reading     sync.WaitGroup
}

func (tp *topic) startTraffic() *traffic { return tp.startTrafficEvery(2 * time.Millisecond) }

// startTrafficEvery writes a record to each partition in every interval.
func (tp *topic) startTrafficEvery(interval time.Duration) *traffic {
	tr := &traffic{
		topic:        tp,
		producer:     tp.newProducer(),
		reader:       tp.newReader(),
		acknowledged: make(positions, tp.partitions),
		stopWriting:  make(chan struct{}),
	}
	tr.ctx, tr.fail = context.WithCancelCause(tp.t.Context())
	tr.writing.Go(func() { tr.write(interval) })
	tr.reading.Go(tr.read)
	tp.t.Cleanup(func() {
		tr.writing.Wait()
		tr.reading.Wait()
	})
	tr.awaitProgress()
	return tr
}

func (tr *traffic) write(interval time.Duration) {
	pace := time.NewTicker(interval)
	defer pace.Stop()
	for {
		select {
		case <-tr.ctx.Done():
			return
		case <-tr.stopWriting:
			return
		case <-pace.C:
			tr.sending.Lock()
			for _, record := range tr.topic.row(tr.sent.Add(1) - 1) {
				tr.producer.Produce(tr.ctx, record, tr.onAcknowledged)
			}
			tr.sending.Unlock()
		}
	}
}

func (tr *traffic) onAcknowledged(record *kgo.Record, err error) {
	if err == nil {
		err = tr.acknowledged.advance(record)
	}
	if err != nil {
		tr.fail(fmt.Errorf("producer: %w", err))
	}
}

func (tr *traffic) read() {
	for tr.ctx.Err() == nil {
		if err := tr.reader.poll(tr.ctx); err != nil {
			tr.fail(fmt.Errorf("consumer: %w", err))
		}
	}
}

// awaitProgress waits until records that are not yet sent have passed through every partition.
func (tr *traffic) awaitProgress() {
	tr.topic.t.Helper()
	tr.await(tr.sent.Load() + 50)
}

func (tr *traffic) await(count int64) {
	tr.topic.t.Helper()
	eventually.NoError(tr.topic.t, func(context.Context) error {
		require.NoError(tr.topic.t, context.Cause(tr.ctx))
		if acknowledged, read := tr.acknowledged.lowest(), tr.reader.next.lowest(); min(acknowledged, read) < count {
			return fmt.Errorf("a partition has only %d records acknowledged or %d read, want %d", acknowledged, read, count)
		}
		return nil
	})
}

// pause calls check while the producer sends nothing, once all that it has sent is acknowledged and read.
func (tr *traffic) pause(check func()) {
	tr.topic.t.Helper()
	tr.sending.Lock()
	defer tr.sending.Unlock()
	tr.await(tr.sent.Load())
	check()
}

// stopAndCheck stops the producer, and checks that the topic holds exactly what it has sent.
func (tr *traffic) stopAndCheck() {
	tr.topic.t.Helper()
	tr.awaitProgress()
	close(tr.stopWriting)
	tr.writing.Wait()
	tr.await(tr.sent.Load())
	tr.topic.requireHolds(tr.sent.Load())
	assert.NoError(tr.topic.t, context.Cause(tr.ctx))
}

// finish is stopAndCheck, and also checks that every broker stores the same bytes.
func (tr *traffic) finish() {
	tr.topic.t.Helper()
	tr.stopAndCheck()
	tr.topic.awaitIdenticalReplicas()
	assert.NoError(tr.topic.t, context.Cause(tr.ctx))
}
