package load

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A clientProducer produces through the client library. It reuses a fixed set of chunks: it sends a free chunk
// to the next partition, and the chunk is free again once all its records are acknowledged.
type clientProducer struct {
	spec     Spec
	client   *kgo.Client
	schedule *schedule
	stamper  *stamper
	free     chan *chunk

	// Written by the client's callbacks, which it runs one at a time.
	latencies  Latencies
	lastAck    []time.Duration // by partition
	longestGap time.Duration
}

// A chunk is a batch's worth of records for one partition.
type chunk struct {
	partition int32
	records   []*kgo.Record
	due       time.Duration
	pending   int
	err       error
	onAck     func(*kgo.Record, error)
}

var producerOptions = []kgo.Opt{
	kgo.RecordPartitioner(kgo.ManualPartitioner()),
	kgo.ProducerBatchCompression(kgo.NoCompression()),
	kgo.UnknownTopicRetries(-1),
}

func newClientProducer(id int, topic string, spec Spec, opts []kgo.Opt) (producer, error) {
	p := &clientProducer{
		spec:    spec,
		stamper: newStamper(id, spec.Partitions),
		free:    make(chan *chunk, spec.Window*spec.Partitions),
		lastAck: make([]time.Duration, spec.Partitions),
	}
	for range cap(p.free) {
		p.free <- p.newChunk(topic)
	}
	linger := 5 * time.Millisecond // so that a batch does not leave while its chunk is being handed over
	if spec.Rate > 0 {
		linger = 0
	}
	var err error
	if p.schedule, err = newSchedule(spec.Rate, spec.Producers, id, spec.Producers); err != nil {
		return nil, err
	}
	p.client, err = kgo.NewClient(slices.Concat(producerOptions, []kgo.Opt{
		kgo.ProducerBatchMaxBytes(int32(spec.BatchBytes)),
		kgo.ProducerLinger(linger),
		kgo.MaxBufferedRecords(2 * cap(p.free) * spec.chunkRecords()), // never reached: the window is the limit
	}, opts)...)
	if err != nil {
		p.schedule.close()
	}
	return p, err
}

func (p *clientProducer) newChunk(topic string) *chunk {
	c := &chunk{records: randomRecords(topic, p.spec.chunkRecords(), p.spec.RecordBytes)}
	c.onAck = func(_ *kgo.Record, err error) {
		c.err = cmp.Or(c.err, err)
		if c.pending--; c.pending == 0 {
			p.acknowledged(c, now())
			p.free <- c
		}
	}
	return c
}

func (p *clientProducer) acknowledged(c *chunk, at time.Duration) {
	if p.spec.Rate > 0 {
		p.latencies = append(p.latencies, at-c.due)
	}
	p.longestGap = max(p.longestGap, at-p.lastAck[c.partition])
	p.lastAck[c.partition] = at
}

func (p *clientProducer) round() int64 { return int64(p.spec.Partitions * p.spec.chunkRecords()) }

func (p *clientProducer) run(ctx context.Context, start, end time.Duration, records int64) (sent int64, err error) {
	for partition := range p.lastAck {
		p.lastAck[partition] = start
	}
	for turn := int64(0); sent < records; turn++ {
		c, err := p.takeFree(ctx)
		if err != nil {
			return sent, err
		}
		due, ok := p.schedule.await(start, end, turn)
		if !ok {
			p.free <- c
			break
		}
		c.partition, c.due, c.pending = int32(turn%int64(p.spec.Partitions)), due, len(c.records)
		sent += int64(len(c.records))
		for _, record := range c.records {
			p.stamper.address(record, c.partition, due)
			p.client.Produce(context.Background(), record, c.onAck)
		}
	}
	return sent, p.awaitAll(ctx)
}

func (p *clientProducer) collect(result *Result) {
	result.Acknowledged = append(result.Acknowledged, p.latencies...)
	result.LongestGap = max(result.LongestGap, p.longestGap)
	p.latencies, p.longestGap = p.latencies[:0], 0
}

func (p *clientProducer) close() {
	p.client.Close()
	p.schedule.close()
}

func (p *clientProducer) takeFree(ctx context.Context) (*chunk, error) {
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

// awaitAll waits until every chunk is acknowledged and free.
func (p *clientProducer) awaitAll(ctx context.Context) error {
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
