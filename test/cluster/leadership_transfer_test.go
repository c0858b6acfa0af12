package cluster_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// acksOneProducer writes numbered records with acks=1 until finish is called, and remembers those that were
// acknowledged. A planned change of leader must lose none of them.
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
	eventually.NoError(w.t, func(context.Context) error {
		for partition, end := range w.lastEnds() {
			if end < before[partition]+50 {
				return fmt.Errorf("partition %d takes no writes", partition)
			}
		}
		return nil
	})
}

// finish stops the producer, and requires the topic to hold every acknowledged record. A retry may have
// written one twice.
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

func TestElectionsLoseNothingWithAcksOne(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	events := createTopic(t, c, "events", 6)
	writer := events.startAcksOne()
	for round := range int32(9) {
		events.reassign(round%3+1, (round+1)%3+1, (round+2)%3+1)
		eventually.NoError(t, func(context.Context) error {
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

func TestADecommissionLosesNothingWithAcksOne(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 4})
	events := createTopic(t, c, "events", 6)
	events.reassign(4, 1, 2)
	commandLine{t, c}.run("elect")
	events.awaitPreferredLeaders()
	writer := events.startAcksOne()
	commandLine{t, c}.run("broker", "decommission", "4")
	code, err := c.Broker(4).WaitExit(testContext(t))
	require.NoError(t, err)
	require.Zero(t, code)
	writer.finish()
}

// A cancellation removes the replicas that were being added. Here one of them has become the leader.
func TestACancelledReassignmentLosesNothingWithAcksOne(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 4})
	events := createTopic(t, c, "events", 6)
	events.reassign(1, 2)
	require.NoError(t, c.Broker(4).Stop()) // so that the reassignment cannot complete
	writer := events.startAcksOne()
	events.requestReassignment(3, 4)
	events.awaitPartitions("have broker 3 in sync", func(p kadm.PartitionDetail) bool { return slices.Contains(p.ISR, 3) })
	require.NoError(t, c.Broker(1).Restart(t.Context()))
	require.NoError(t, c.Broker(2).Restart(t.Context()))
	events.awaitPartitions("be led by broker 3", func(p kadm.PartitionDetail) bool { return p.Leader == 3 && len(p.ISR) == 3 })
	writer.awaitProgress()

	events.requestReassignment()
	events.awaitPartitions("be back on brokers 1 and 2", func(p kadm.PartitionDetail) bool {
		return slices.Equal(slices.Sorted(slices.Values(p.Replicas)), []int32{1, 2}) && slices.Contains(p.Replicas, p.Leader)
	})
	writer.finish()
}

// The returning follower's log is longer than the leader's, but it has other records from offset 10 on.
// Whether or not it has truncated them when the leader stops, its length must not make it the successor.
func TestAControlledShutdownLosesNothingWhileAFollowerHasDiverged(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	diverged, leader := c.Broker(1), c.Broker(2)
	events := createAt(t, c, "events", diverged, leader)
	commandLine{t, c}.run("topic", "config", "events", "min.insync.replicas=1")
	events.write(0, 10)
	require.NoError(t, leader.Stop())
	producer := events.newAcksOneProducer()
	for range 30 {
		require.NoError(t, producer.ProduceSync(testContext(t), kgo.StringRecord("given up")).FirstErr())
	}
	require.NoError(t, diverged.Stop())
	require.NoError(t, leader.Start(t.Context()))
	commandLine{t, c}.run("elect", "--unclean")
	events.writeWithAcksOne(10, 20)

	require.NoError(t, diverged.Launch())
	eventually.True(t, "the follower serves", func() bool { return strings.Contains(diverged.LatestLog(), "serving clients") })
	require.NoError(t, leader.Stop())
	require.NoError(t, c.Start(t.Context()))
	events.requireHolds(20)
	eventually.NoError(t, func(context.Context) error { return events.compareReplicas(0, diverged, leader) })
}

// writeWithAcksOne fills the offsets [from, to) of every partition.
func (tp *topic) writeWithAcksOne(from, to int64) {
	producer := tp.newAcksOneProducer()
	for offset := from; offset < to; offset++ {
		require.NoError(tp.t, producer.ProduceSync(testContext(tp.t), tp.row(offset)...).FirstErr())
	}
}

// frozenFollower returns a partition's leader, and the next preferred replica, which is frozen and still in
// the ISR. The leader holds 20 records, and the frozen replica only 10. Neither is the controller.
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
