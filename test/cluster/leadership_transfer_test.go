package cluster_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// acksOneProducer writes numbered records with acks=1 until it is finished, and remembers those that were
// acknowledged.
type acksOneProducer struct {
	*topic
	stop    context.CancelFunc
	writing sync.WaitGroup

	mu           sync.Mutex
	acknowledged map[uint64]struct{}
	// ends holds, by partition, the offset after the last acknowledged record.
	ends []int64
}

func (tp *topic) newAcksOneProducer() *kgo.Client {
	return newClient(tp.t, tp.cluster, kgo.DefaultProduceTopic(tp.name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(5), kgo.UnknownTopicRetries(-1),
		kgo.ProducerBatchCompression(kgo.NoCompression()))
}

func (tp *topic) startAcksOne() *acksOneProducer {
	ctx, stop := context.WithCancel(tp.t.Context())
	w := &acksOneProducer{topic: tp, stop: stop, acknowledged: map[uint64]struct{}{}, ends: make([]int64, tp.partitions)}
	producer := tp.newAcksOneProducer()
	w.writing.Go(func() {
		for number := uint64(0); ctx.Err() == nil; number++ {
			record := &kgo.Record{Partition: int32(number % uint64(tp.partitions)), Value: binary.BigEndian.AppendUint64(nil, number)}
			if producer.Produce(ctx, record, w.note); number%12 == 0 {
				time.Sleep(100 * time.Microsecond)
			}
		}
		producer.Close()
	})
	tp.t.Cleanup(w.writing.Wait)
	w.awaitProgress()
	return w
}

func (w *acksOneProducer) note(record *kgo.Record, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.acknowledged[binary.BigEndian.Uint64(record.Value)] = struct{}{}
		w.ends[record.Partition] = record.Offset + 1
	}
}

func (w *acksOneProducer) lastEnds() []int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.ends)
}

func (w *acksOneProducer) awaitProgress() {
	before := w.lastEnds()
	eventually(w.t, func(context.Context) error {
		for partition, end := range w.lastEnds() {
			if end < before[partition]+50 {
				return fmt.Errorf("partition %d takes no writes", partition)
			}
		}
		return nil
	})
}

// finish requires every acknowledged record to be there. A retry may have written one twice.
func (w *acksOneProducer) finish() {
	w.awaitProgress()
	w.stop()
	w.writing.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	total, unread := len(w.acknowledged), w.ends
	consumer := newClient(w.t, w.cluster, kgo.ConsumeTopics(w.name))
	for ctx := testContext(w.t); slices.Max(unread) > 0; {
		fetches := consumer.PollFetches(ctx)
		require.NoError(w.t, fetches.Err())
		for record := range fetches.RecordsAll() {
			delete(w.acknowledged, binary.BigEndian.Uint64(record.Value))
			if record.Offset+1 >= unread[record.Partition] {
				unread[record.Partition] = 0
			}
		}
	}
	w.t.Logf("%d of %d acknowledged records are lost", len(w.acknowledged), total)
	require.Zero(w.t, len(w.acknowledged))
}

// reassign gives every partition the same replicas, and waits until they are in sync.
func (tp *topic) reassign(replicas ...int32) {
	tp.t.Helper()
	var request kadm.AlterPartitionAssignmentsReq
	for partition := range tp.partitions {
		request.Assign(tp.name, partition, replicas)
	}
	responses, err := tp.admin.AlterPartitionAssignments(testContext(tp.t), request)
	require.NoError(tp.t, err)
	require.NoError(tp.t, responses.Error())
	eventually(tp.t, func(ctx context.Context) error {
		topics, err := tp.admin.ListTopics(ctx, tp.name)
		for _, p := range topics[tp.name].Partitions {
			if !slices.Equal(p.Replicas, replicas) || len(p.ISR) < len(replicas) {
				return fmt.Errorf("partition %d is on %v, of which %v are in sync", p.Partition, p.Replicas, p.ISR)
			}
		}
		return err
	})
}

func TestARollingRestartLosesNothingWithAcksOne(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	events := createTopic(t, c, "events", 6)
	writer := events.startAcksOne()
	for _, b := range c.Brokers() {
		require.NoError(t, b.Restart(t.Context()))
		writer.awaitProgress()
	}
	events.awaitPreferredLeaders()
	writer.finish()
}

func TestElectionsLoseNothingWithAcksOne(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	events := createTopic(t, c, "events", 6)
	writer := events.startAcksOne()
	for round := range int32(9) {
		events.reassign(round%3+1, (round+1)%3+1, (round+2)%3+1)
		eventually(t, func(context.Context) error {
			_, err := commandLine{t, c}.try("elect")
			return err
		})
		events.awaitPreferredLeaders()
		writer.awaitProgress()
	}
	writer.finish()
}

func TestReassignmentsLoseNothingWithAcksOne(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	events := createTopic(t, c, "events", 6)
	writer := events.startAcksOne()
	for round := range int32(6) {
		events.reassign(round%3+1, (round+1)%3+1)
		writer.awaitProgress()
	}
	writer.finish()
}

// writeWithAcksOne fills the offsets [from, to) of every partition.
func (tp *topic) writeWithAcksOne(from, to int64) {
	producer := tp.newAcksOneProducer()
	for offset := from; offset < to; offset++ {
		require.NoError(tp.t, producer.ProduceSync(testContext(tp.t), tp.row(offset)...).FirstErr())
	}
}

// frozenFollower returns a partition's leader, and its preferred successor, which is frozen and
// still in the ISR. Neither is the controller.
func frozenFollower(t *testing.T, replicas int) (events *topic, leader, frozen *harness.Broker) {
	c := harness.Run(t, harness.Options{Settings: map[string]string{"broker.session.timeout.ms": "60000"}})
	events = createTopic(t, c, "events", 1)
	cluster, err := events.admin.BrokerMetadata(testContext(t))
	require.NoError(t, err)
	order := []int32{cluster.Controller%3 + 1, (cluster.Controller+1)%3 + 1, cluster.Controller}
	events.reassign(order[0])
	events.reassign(order[:replicas]...)
	events.write(0, 10)
	leader, frozen = c.Broker(order[0]), c.Broker(order[1])
	require.NoError(t, frozen.Pause())
	events.writeWithAcksOne(10, 20)
	return events, leader, frozen
}

func TestAControlledShutdownDoesNotElectAFrozenFollower(t *testing.T) {
	t.Parallel()
	events, leader, frozen := frozenFollower(t, 3)
	require.NoError(t, leader.Stop())
	require.NoError(t, frozen.Resume())
	events.requireHolds(20)
}

func TestAPartitionWaitsForAStoppedLeaderWhoseRecordsNoFollowerHas(t *testing.T) {
	t.Parallel()
	events, leader, frozen := frozenFollower(t, 2)
	require.NoError(t, leader.Stop())
	require.NoError(t, frozen.Resume())
	require.NoError(t, leader.Start(t.Context()))
	events.requireHolds(20)
}
