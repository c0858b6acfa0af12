//go:build compat

package clients_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

// client is one library, speaking one group protocol, on a cluster.
type client struct {
	bed      *testbed.Bed
	driver   drivers.Driver
	protocol string
}

func (c client) job(topic string) drivers.Job {
	return drivers.Job{Brokers: c.bed.Addrs(), Topic: topic, Codec: "none", Protocol: c.protocol}
}

// groupJob consumes in a group that has the topic's name.
func (c client) groupJob(topic string) drivers.Job {
	job := c.job(topic)
	job.Group = topic
	return job
}

// numbered returns a record that every codec shrinks, even alone in its batch:
// some clients send a batch uncompressed otherwise.
func numbered(n int) drivers.Record {
	return drivers.Record{Key: new(fmt.Sprint("key-", n)), Value: new(fmt.Sprint(n, strings.Repeat(" 筏 raft", 30)))}
}

func series(first, count int) (records []drivers.Record) {
	for n := range count {
		records = append(records, numbered(first+n))
	}
	return records
}

func (c client) produce(t *testing.T, job drivers.Job, records []drivers.Record) {
	t.Helper()
	queue := make(chan drivers.Record, len(records))
	for _, record := range records {
		queue <- record
	}
	close(queue)
	launch(func() error { return c.driver.Produce(job, queue) }).wait(t)
}

func (c client) stored(t *testing.T, topic string) (records []drivers.Record) {
	for _, record := range c.bed.Stored(t, topic) {
		records = append(records, drivers.FromFranz(record))
	}
	return records
}

// task is a producer or consumer that runs in the background.
type task struct {
	ended chan struct{}
	err   error
}

func launch(work func() error) *task {
	k := &task{ended: make(chan struct{})}
	go func() {
		defer close(k.ended)
		k.err = work()
	}()
	return k
}

func (k *task) wait(t *testing.T) {
	t.Helper()
	select {
	case <-k.ended:
		require.NoError(t, k.err)
	case <-time.After(testbed.Timeout):
		require.Fail(t, "the client does not finish")
	}
}

// consumer collects what a running consumer reports.
type consumer struct {
	*task
	cancel context.CancelFunc

	mu      sync.Mutex
	records []drivers.Record
	owned   []int32
}

func (c client) consume(t *testing.T, job drivers.Job) *consumer {
	ctx, cancel := context.WithCancel(t.Context())
	m := &consumer{cancel: cancel}
	m.task = launch(func() error { return c.driver.Consume(ctx, job, m.note) })
	t.Cleanup(func() { m.stop(t) })
	return m
}

func (m *consumer) note(event drivers.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if event.Record == nil {
		m.owned = event.Owned
	} else {
		m.records = append(m.records, *event.Record)
	}
}

func (m *consumer) received() []drivers.Record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.records)
}

func (m *consumer) partitions() []int32 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.owned)
}

func (m *consumer) stop(t *testing.T) {
	t.Helper()
	m.cancel()
	m.wait(t)
}

// until waits for a check to hold, but not beyond the consumer's end.
func (m *consumer) until(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	var early error
	testbed.Eventually(t, func(c *assert.CollectT) {
		select {
		case <-m.ended:
			early = fmt.Errorf("the consumer ended unasked: %w", m.err)
		default:
			check(c)
		}
	})
	require.NoError(t, early)
}

// expect waits until the consumer has received exactly these records, in order within each partition.
func (m *consumer) expect(t *testing.T, want []drivers.Record) {
	t.Helper()
	m.until(t, func(c *assert.CollectT) { assert.GreaterOrEqual(c, len(m.received()), len(want), "records received") })
	require.Equal(t, byPartition(want), byPartition(m.received()))
}

// byPartition groups records without reordering any partition, and makes "no headers" uniform.
func byPartition(records []drivers.Record) []drivers.Record {
	records = slices.Clone(records)
	for i := range records {
		if len(records[i].Headers) == 0 {
			records[i].Headers = nil
		}
	}
	slices.SortStableFunc(records, func(a, b drivers.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return records
}

// contents keeps only the key, value and headers of each record, which are what its producer was given.
func contents(records []drivers.Record) (given []drivers.Record) {
	for _, record := range records {
		given = append(given, drivers.Record{Key: record.Key, Value: record.Value, Headers: record.Headers})
	}
	return given
}
