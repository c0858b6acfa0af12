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
const drainTimeout = 2 * time.Minute

// A producer is one source of records: a client library, a transactional one, or a connection for prebuilt
// batches.
type producer interface {
	// round is how many records it takes to write once to each of the producer's partitions.
	round() int64
	// run sends until the end, or until it has sent that many records, and returns how many were acknowledged.
	run(ctx context.Context, start, end time.Duration, records int64) (int64, error)
	participant
}

// A consumer reads and checks a share of the partitions.
type consumer interface {
	// run reads until ctx ends or a record is out of place, and returns why it stopped.
	run(ctx context.Context, unread *countdown) error
	participant
}

// participant is what producers and consumers have in common.
type participant interface {
	// collect moves the samples of the run that has just ended into the result.
	collect(*Result)
	close()
}

// Generator holds the clients that load one topic, which must be empty if it is to be read.
type Generator struct {
	spec      Spec
	topic     string
	options   []kgo.Opt
	layout    *layout // for prebuilt batches
	producers []producer
	consumers []consumer // made when first needed, since a client library fetches as soon as it exists

	written, read int64 // records
}

// Connect makes the producers.
func Connect(ctx context.Context, addrs []string, topic string, spec Spec) (*Generator, error) {
	if spec.RecordBytes < stampBytes {
		return nil, fmt.Errorf("records of %d bytes cannot hold their %d-byte stamp", spec.RecordBytes, stampBytes)
	}
	g := &Generator{spec: spec, topic: topic, options: slices.Concat(
		[]kgo.Opt{kgo.SeedBrokers(addrs...), kgo.MetadataMinAge(100 * time.Millisecond), kgo.DisableClientMetrics()},
		spec.ClientOptions)}
	if spec.TLS != nil {
		g.options = append(g.options, kgo.DialTLSConfig(spec.TLS))
	}
	if spec.Login != nil {
		g.options = append(g.options, kgo.SASL(spec.Login.AsMechanism()))
	}
	if err := g.makeProducers(ctx); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Open connects and passes a batch through every partition, so that a later
// run measures neither connecting nor the topic's creation.
func Open(ctx context.Context, addrs []string, topic string, spec Spec) (*Generator, error) {
	g, err := Connect(ctx, addrs, topic, spec)
	if err != nil {
		return nil, err
	}
	if err := g.WriteToEach(ctx); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Generator) makeProducers(ctx context.Context) (err error) {
	if g.spec.Prebuilt {
		if g.layout, err = newLayout(ctx, g.topic, g.spec, g.options); err != nil {
			return err
		}
		g.producers, err = g.layout.producers(ctx)
		return err
	}
	newProducer := newClientProducer
	if g.spec.TransactionRecords > 0 {
		newProducer = newTransactor
	}
	for id := range g.spec.Producers {
		p, err := newProducer(id, g.topic, g.spec, g.options)
		if err != nil {
			return err
		}
		g.producers = append(g.producers, p)
	}
	return nil
}

func (g *Generator) makeConsumers() error {
	if g.spec.Consumers == 0 {
		return errors.New("the load has no consumers to read with")
	}
	if g.spec.Prebuilt {
		g.consumers = g.layout.consumers()
		return nil
	}
	for id := range g.spec.Consumers {
		c, err := newClientConsumer(id, g.topic, g.spec, g.options)
		if err != nil {
			return err
		}
		g.consumers = append(g.consumers, c)
	}
	return nil
}

// Rewind makes the next read start at the first record again.
func (g *Generator) Rewind() {
	for _, c := range g.consumers {
		c.close()
	}
	g.consumers, g.read = nil, 0
}

// Close disconnects the clients.
func (g *Generator) Close() {
	for _, p := range g.producers {
		p.close()
	}
	g.Rewind()
}

// Write produces until the limit, and returns once everything is acknowledged.
func (g *Generator) Write(ctx context.Context, limit Limit) (Result, error) {
	start := now()
	records, err := g.produce(ctx, start, limit)
	if err != nil {
		return Result{}, err
	}
	return g.collect(records, now()-start), nil
}

// WriteToEach has every producer write once to each of its partitions.
func (g *Generator) WriteToEach(ctx context.Context) error {
	_, err := g.Write(ctx, Limit{Duration: time.Hour, Bytes: roundOf(g.producers) * int64(g.spec.RecordBytes)})
	return err
}

// Read consumes and checks what has been written and not yet read.
func (g *Generator) Read(ctx context.Context) (Result, error) { return g.Run(ctx, Limit{}) }

// Run is Write with the consumers reading along. It counts the records that they read.
func (g *Generator) Run(ctx context.Context, limit Limit) (Result, error) {
	if g.consumers == nil {
		if err := g.makeConsumers(); err != nil {
			return Result{}, err
		}
	}
	start := now()
	ctx, finish := context.WithCancelCause(ctx)
	defer finish(nil)
	unread := newCountdown(func() { finish(errAllRead) })

	var readers sync.WaitGroup
	for _, c := range g.consumers {
		readers.Go(func() { finish(c.run(ctx, unread)) })
	}
	if _, err := g.produce(ctx, start, limit); err != nil {
		finish(err)
	}
	records := g.written - g.read
	unread.expect(records)
	overdue := time.AfterFunc(drainTimeout, func() {
		finish(fmt.Errorf("%d of %d acknowledged records never arrived", unread.left.Load(), records))
	})
	defer overdue.Stop()
	readers.Wait()
	if cause := context.Cause(ctx); !errors.Is(cause, errAllRead) {
		return Result{}, cause
	}
	g.read = g.written
	return g.collect(records, now()-start), nil
}

var errAllRead = errors.New("every record was read")

func (g *Generator) produce(ctx context.Context, start time.Duration, limit Limit) (int64, error) {
	var records atomic.Int64
	writers, ctx := errgroup.WithContext(ctx)
	allowed, round := limit.Bytes/int64(g.spec.RecordBytes), roundOf(g.producers)
	for _, p := range g.producers {
		writers.Go(func() error {
			share := (allowed*p.round() + round - 1) / round
			sent, err := p.run(ctx, start, start+limit.Duration, share)
			records.Add(sent)
			return err
		})
	}
	err := writers.Wait()
	g.written += records.Load()
	return records.Load(), err
}

func roundOf(producers []producer) (records int64) {
	for _, p := range producers {
		records += p.round()
	}
	return records
}

func (g *Generator) collect(records int64, elapsed time.Duration) Result {
	result := Result{Elapsed: elapsed, Records: records, Bytes: records * int64(g.spec.RecordBytes)}
	for _, p := range g.producers {
		p.collect(&result)
	}
	for _, c := range g.consumers {
		c.collect(&result)
	}
	slices.Sort(result.Acknowledged)
	slices.Sort(result.Delivered)
	return result
}

// A countdown calls done when as many records were read as were written. It starts at a number too high to
// reach, because the total is known only when producing ends.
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
