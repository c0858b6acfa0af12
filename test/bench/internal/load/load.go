// Package load is the benchmark's traffic: producers and consumers that check
// that every record arrives once and in order. It shares the processor with the
// brokers, so it allocates nothing and takes no lock per record.
package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// drainTimeout is how long consumers may take to catch up once all is acknowledged.
const drainTimeout = time.Minute

// Spec describes the traffic. All writes are idempotent, with acks=all.
type Spec struct {
	Partitions  int
	Producers   int // clients, each of which writes to every partition
	Consumers   int // clients, which share the partitions; with none, only acknowledgements are checked
	RecordBytes int
	BatchBytes  int
	// Window is how many batches (records, at a fixed Rate) a producer keeps unacknowledged per partition.
	Window int
	// Rate is the records per second of all producers; 0 is as fast as the brokers allow.
	Rate int
}

// Limit ends a run at whichever bound comes first.
type Limit struct {
	Duration time.Duration
	Bytes    int64
}

// Result is what a run did. Latencies start at the intended send time.
type Result struct {
	Elapsed                 time.Duration // until the last record was acknowledged and read
	Records, Bytes, Batches int64
	Acknowledged, Delivered Latencies
}

// Latencies are samples in ascending order: one for each batch, or each record at a fixed rate.
type Latencies []time.Duration

// Percentile returns the lowest sample that p percent of all samples do not exceed.
func (l Latencies) Percentile(p float64) time.Duration {
	const roundingError = 1e-9
	rank := int(math.Ceil(p/100*float64(len(l)) - roundingError))
	return l[max(rank, 1)-1]
}

// Generator holds the clients that load one topic, which must be empty if there are consumers.
type Generator struct {
	spec      Spec
	producers []*producer
	consumers []*consumer
}

// Open connects the clients and passes a batch through every partition, so that
// a later Run measures neither connecting nor the topic's creation.
func Open(ctx context.Context, addrs []string, topic string, spec Spec) (*Generator, error) {
	if spec.RecordBytes < stampBytes {
		return nil, fmt.Errorf("records of %d bytes cannot hold their %d-byte stamp", spec.RecordBytes, stampBytes)
	}
	g := &Generator{spec: spec}
	err := g.connect(topic, kgo.SeedBrokers(addrs...), kgo.MetadataMinAge(100*time.Millisecond), kgo.DisableClientMetrics())
	if err == nil {
		chunks := spec.Producers * spec.Partitions
		_, err = g.Run(ctx, Limit{Duration: time.Hour, Bytes: int64(chunks * spec.chunkRecords() * spec.RecordBytes)})
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Generator) connect(topic string, opts ...kgo.Opt) error {
	for id := range g.spec.Producers {
		p, err := newProducer(id, topic, g.spec, opts)
		if err != nil {
			return err
		}
		g.producers = append(g.producers, p)
	}
	for id := range g.spec.Consumers {
		c, err := newConsumer(id, topic, g.spec, opts)
		if err != nil {
			return err
		}
		g.consumers = append(g.consumers, c)
	}
	return nil
}

// Close disconnects the clients.
func (g *Generator) Close() {
	for _, p := range g.producers {
		p.client.Close()
	}
	for _, c := range g.consumers {
		c.client.Close()
	}
}

// Run produces until the limit, and returns once everything is acknowledged and read back.
func (g *Generator) Run(ctx context.Context, limit Limit) (Result, error) {
	start := now()
	ctx, finish := context.WithCancelCause(ctx)
	defer finish(nil)
	unread := newCountdown(func() { finish(errAllRead) })

	var readers sync.WaitGroup
	for _, c := range g.consumers {
		readers.Go(func() { finish(c.run(ctx, unread)) })
	}
	records, err := g.produce(ctx, start, limit)
	switch {
	case err != nil:
		finish(err)
	case len(g.consumers) == 0:
		finish(errAllRead)
	default:
		unread.expect(records)
	}
	overdue := time.AfterFunc(drainTimeout, func() {
		finish(fmt.Errorf("%d of %d acknowledged records never arrived", unread.left.Load(), records))
	})
	defer overdue.Stop()
	readers.Wait()
	if cause := context.Cause(ctx); !errors.Is(cause, errAllRead) {
		return Result{}, cause
	}
	return g.collect(records, now()-start), nil
}

var errAllRead = errors.New("every record was read")

func (g *Generator) produce(ctx context.Context, start time.Duration, limit Limit) (int64, error) {
	limit.Bytes /= int64(len(g.producers))
	var records atomic.Int64
	writers, ctx := errgroup.WithContext(ctx)
	for _, p := range g.producers {
		writers.Go(func() error {
			sent, err := p.run(ctx, start, limit)
			records.Add(sent)
			return err
		})
	}
	err := writers.Wait()
	return records.Load(), err
}

// collect takes the samples of the run that has just ended.
func (g *Generator) collect(records int64, elapsed time.Duration) Result {
	result := Result{Elapsed: elapsed, Records: records, Bytes: records * int64(g.spec.RecordBytes)}
	for _, p := range g.producers {
		result.Batches += p.batches.Swap(0)
		result.Acknowledged = append(result.Acknowledged, p.latencies...)
		p.latencies = p.latencies[:0]
	}
	for _, c := range g.consumers {
		result.Delivered = append(result.Delivered, c.latencies...)
		c.latencies = c.latencies[:0]
	}
	slices.Sort(result.Acknowledged)
	slices.Sort(result.Delivered)
	return result
}

// A countdown calls done when as many records were read as were written.
// It starts out of reach, because the total is known only when producing ends.
type countdown struct {
	left atomic.Int64
	done func()
}

func newCountdown(done func()) *countdown {
	c := &countdown{done: done}
	c.left.Store(math.MaxInt64)
	return c
}

func (c *countdown) expect(total int64) { c.subtract(math.MaxInt64 - total) }

func (c *countdown) subtract(n int64) {
	if c.left.Add(-n) == 0 {
		c.done()
	}
}
