//go:build compat

package clients_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

// TestBrokerRestart keeps a producer and a group member of every library busy
// while each broker restarts, so that all lose their leaders and their coordinator.
func TestBrokerRestart(t *testing.T) {
	bed := testbed.Start(t, testbed.QuickGroups)
	var flowing, judged sync.WaitGroup
	restarted := make(chan struct{})
	for _, library := range libraries {
		for _, protocol := range library.protocols {
			flowing.Add(1)
			ready := sync.OnceFunc(flowing.Done)
			// Unlike t.Parallel, goroutines run every client at once whatever -parallel says.
			judged.Go(func() {
				defer ready()
				t.Run(library.name+" "+protocol, func(t *testing.T) {
					client{bed, library.start(t), protocol}.outlastsRestarts(t, func() { ready(); <-restarted })
				})
			})
		}
	}
	flowing.Wait()
	for _, broker := range bed.Brokers() {
		if broker.ID == 2 {
			assert.NoError(t, broker.Kill())
		} else {
			assert.NoError(t, broker.Stop())
		}
		assert.NoError(t, broker.Start(t.Context()))
	}
	close(restarted)
	judged.Wait()
}

func (c client) outlastsRestarts(t *testing.T, awaitRestarts func()) {
	topic := c.bed.Topic(t, int32(len(allPartitions)), nil)
	member := c.consume(t, c.groupJob(topic))
	feeding, stopFeeding := context.WithCancel(t.Context())
	defer stopFeeding()
	queue := make(chan drivers.Record)
	producer := launch(func() error { return c.driver.Produce(c.job(topic), queue) })
	var sent []drivers.Record
	feeder := launch(func() error {
		sent = feed(feeding, queue)
		return nil
	})

	member.awaitMore(t)
	awaitRestarts()
	member.awaitMore(t)
	stopFeeding()
	feeder.wait(t)
	producer.wait(t)

	stored := c.stored(t, topic)
	require.ElementsMatch(t, sent, contents(stored), "each record is stored once")
	for _, partition := range allPartitions {
		requireSubsequence(t, sent, contents(within(stored, []int32{partition})))
	}
	// A member that rejoins reads again what it had not committed.
	member.until(t, func(check *assert.CollectT) {
		assert.Equal(check, len(stored), len(firstDeliveries(member.received())))
	})
	require.Equal(t, byPartition(stored), byPartition(firstDeliveries(member.received())))
	c.awaitCommitted(t, topic)
}

func (m *consumer) awaitMore(t *testing.T) {
	t.Helper()
	before := len(m.received())
	m.until(t, func(check *assert.CollectT) { assert.Greater(check, len(m.received()), before, "records received") })
}

// feed offers records at a gentle pace until ctx ends, and returns those that were taken.
func feed(ctx context.Context, queue chan<- drivers.Record) (sent []drivers.Record) {
	defer close(queue)
	for pace := time.Tick(50 * time.Millisecond); ; <-pace {
		record := numbered(len(sent))
		select {
		case queue <- record:
			sent = append(sent, record)
		case <-ctx.Done():
			return sent
		}
	}
}

func requireSubsequence(t *testing.T, sent, partition []drivers.Record) {
	for _, record := range partition {
		at := slices.IndexFunc(sent, func(s drivers.Record) bool { return *s.Key == *record.Key })
		require.GreaterOrEqual(t, at, 0, "%s is stored out of order", *record.Key)
		sent = sent[at+1:]
	}
}

func firstDeliveries(records []drivers.Record) []drivers.Record {
	seen := map[[2]int64]bool{}
	return slices.DeleteFunc(records, func(record drivers.Record) bool {
		position := [2]int64{int64(record.Partition), record.Offset}
		again := seen[position]
		seen[position] = true
		return again
	})
}
