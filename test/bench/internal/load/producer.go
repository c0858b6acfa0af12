package load

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"
)

// Upper bounds on the framing of a batch, and of a record without key or headers.
const (
	batchOverhead  = 70
	recordOverhead = 11
)

// chunkRecords is how many records a producer sends to a partition in one go.
func (s Spec) chunkRecords() int {
	if s.Rate > 0 {
		return 1
	}
	return max(1, (s.BatchBytes-batchOverhead)/(s.RecordBytes+recordOverhead))
}

// A producer circulates a fixed set of chunks: it sends whichever is free, and
// the chunk's last acknowledgement frees it again.
type producer struct {
	id        uint32
	spec      Spec
	client    *kgo.Client
	free      chan *chunk
	sequences []uint64 // by partition
	batches   atomic.Int64
	latencies Latencies // appended to by the client's callbacks, which it runs one at a time
}

// A chunk is a batch's worth of records for one partition.
type chunk struct {
	partition int32
	records   []kgo.Record
	due       time.Duration
	pending   int
	err       error
	onAck     func(*kgo.Record, error)
}

func newProducer(id int, topic string, spec Spec, opts []kgo.Opt) (*producer, error) {
	p := &producer{
		id:        uint32(id),
		spec:      spec,
		free:      make(chan *chunk, spec.Window*spec.Partitions),
		sequences: make([]uint64, spec.Partitions),
	}
	for i := range cap(p.free) {
		p.free <- p.newChunk(topic, int32(i%spec.Partitions))
	}
	linger := 5 * time.Millisecond // so that a batch does not leave while its chunk is being handed over
	if spec.Rate > 0 {
		linger = 0
	}
	var err error
	p.client, err = kgo.NewClient(slices.Concat(opts, []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(int32(spec.BatchBytes)),
		kgo.ProducerLinger(linger),
		kgo.MaxBufferedRecords(2 * cap(p.free) * spec.chunkRecords()), // never reached: the window is the limit
		kgo.UnknownTopicRetries(-1),
		kgo.WithHooks(p),
	})...)
	return p, err
}

func (p *producer) newChunk(topic string, partition int32) *chunk {
	c := &chunk{partition: partition}
	values := make([]byte, p.spec.chunkRecords()*p.spec.RecordBytes)
	rand.Read(values)
	for value := range slices.Chunk(values, p.spec.RecordBytes) {
		c.records = append(c.records, kgo.Record{Topic: topic, Partition: partition, Value: value})
	}
	c.onAck = func(_ *kgo.Record, err error) {
		c.err = cmp.Or(c.err, err)
		if c.pending--; c.pending == 0 {
			p.latencies = append(p.latencies, now()-c.due)
			p.free <- c
		}
	}
	return c
}

// OnProduceBatchWritten implements kgo.HookProduceBatchWritten.
func (p *producer) OnProduceBatchWritten(kgo.BrokerMetadata, string, int32, kgo.ProduceBatchMetrics) {
	p.batches.Add(1)
}

// run sends until the limit and returns how many records it sent, all acknowledged.
func (p *producer) run(ctx context.Context, start time.Duration, limit Limit) (int64, error) {
	var sent int64
	for sent*int64(p.spec.RecordBytes) < limit.Bytes {
		c, err := p.takeFree(ctx)
		if err != nil {
			return sent, err
		}
		if c.due = p.awaitTurn(start, sent); c.due-start >= limit.Duration {
			p.free <- c
			break
		}
		p.send(c)
		sent += int64(len(c.records))
	}
	return sent, p.awaitAll(ctx)
}

// awaitTurn returns when the next chunk is due. At a fixed rate that follows
// from the schedule alone, so a stall counts against every record it delays.
func (p *producer) awaitTurn(start time.Duration, sent int64) time.Duration {
	if p.spec.Rate == 0 {
		return now()
	}
	position := sent*int64(p.spec.Producers) + int64(p.id)
	due := start + time.Duration(position)*time.Second/time.Duration(p.spec.Rate)
	for early := due - now(); early > 0; early = due - now() {
		// time.Sleep wakes up to a millisecond late, which would be counted as latency.
		timeout := unix.NsecToTimeval(int64(early))
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // the loop resumes an interrupted wait
	}
	return due
}

func (p *producer) send(c *chunk) {
	c.pending = len(c.records)
	created := processStart.Add(c.due)
	for i := range c.records {
		record := &c.records[i]
		stamp{p.id, p.sequences[c.partition], c.due}.write(record.Value)
		p.sequences[c.partition]++
		record.Timestamp = created
		p.client.Produce(context.Background(), record, c.onAck)
	}
}

func (p *producer) takeFree(ctx context.Context) (*chunk, error) {
	select {
	case c := <-p.free:
		if c.err != nil {
			return nil, fmt.Errorf("producing to partition %d: %w", c.partition, c.err)
		}
		return c, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// awaitAll waits until every chunk is free, and leaves them so.
func (p *producer) awaitAll(ctx context.Context) error {
	chunks := make([]*chunk, cap(p.free))
	for i := range chunks {
		var err error
		if chunks[i], err = p.takeFree(ctx); err != nil {
			return err
		}
	}
	for _, c := range chunks {
		p.free <- c
	}
	return nil
}
