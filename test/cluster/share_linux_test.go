package cluster_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// shareLedger consumes a topic as a share group, and keeps a model of each offset. Its consumers send raw
// requests, since a client's buffers would hide which fetch a record came from.
type shareLedger struct {
	*topic
	id [16]byte

	mu sync.Mutex
	// finished has the offsets for which an acceptance or a rejection has been sent.
	finished map[place]bool
	// confirmed has, for each of those that a broker has confirmed, the number of confirmations before it.
	confirmed map[place]int
}

func startShareLedger(tp *topic) *shareLedger {
	described, err := tp.admin.ListTopics(testContext(tp.t), tp.name)
	require.NoError(tp.t, err)
	l := &shareLedger{topic: tp, id: described[tp.name].ID, finished: map[place]bool{}, confirmed: map[place]int{}}
	// A group that has offsets can be fetched from without being joined.
	reset := &kmsg.AlterShareGroupOffsetsRequest{GroupID: tp.group(), Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{Topic: tp.name}}}
	for partition := range tp.partitions {
		reset.Topics[0].Partitions = append(reset.Topics[0].Partitions, kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: partition})
	}
	// The coordinator of a new cluster may not have its partition yet, and franz-go does not repeat this request.
	resetter := newClient(tp.t, tp.cluster)
	eventually.NoError(tp.t, func(ctx context.Context) error {
		response, err := reset.RequestWith(ctx, resetter)
		if err == nil && !kerr.IsRetriable(kerr.ErrorForCode(response.ErrorCode)) {
			require.Empty(tp.t, testrequest.ErrorCodes(response))
			return nil
		}
		return cmp.Or(err, errors.New("the coordinator is not ready"))
	})

	var consumers sync.WaitGroup
	for i := range 2 * tp.partitions {
		client := newClient(tp.t, tp.cluster)
		consumers.Go(func() {
			for attempt := i; tp.t.Context().Err() == nil; attempt++ {
				l.consume(client.SeedBrokers()[int(attempt)%len(tp.cluster.Brokers())], fmt.Sprint("member-", i), i%tp.partitions)
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	tp.t.Cleanup(consumers.Wait)
	return l
}

func (l *shareLedger) confirmations() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.confirmed)
}

// consume runs one share session until its first error. Each fetch acknowledges what the last one got.
func (l *shareLedger) consume(broker *kgo.Broker, member string, partition int32) {
	asked := kmsg.ShareFetchRequestTopicPartition{Partition: partition}
	for epoch := int32(0); ; epoch++ {
		request := &kmsg.ShareFetchRequest{
			GroupID: new(l.group()), MemberID: &member, ShareSessionEpoch: epoch, MaxWaitMillis: 50, MinBytes: 1, MaxBytes: 1 << 20,
			MaxRecords: 1 + rand.Int32N(20), ShareAcquireMode: int8(rand.IntN(2)),
			Topics: []kmsg.ShareFetchRequestTopic{{TopicID: l.id, Partitions: []kmsg.ShareFetchRequestTopicPartition{asked}}},
		}
		began := l.confirmations()
		ctx, cancel := context.WithTimeout(l.t.Context(), 5*time.Second)
		response, err := request.RequestWith(ctx, broker)
		cancel()
		if err != nil || response.ErrorCode != 0 {
			return
		}
		if len(response.Topics) > 0 {
			result := response.Topics[0].Partitions[0]
			if asked = l.note(asked, result, began); result.ErrorCode != 0 {
				return
			}
		}
	}
}

// note checks the result of a fetch that began after so many confirmations, and returns the next one's
// acknowledgements.
func (l *shareLedger) note(
	asked kmsg.ShareFetchRequestTopicPartition, result kmsg.ShareFetchResponseTopicPartition, began int,
) kmsg.ShareFetchRequestTopicPartition {
	const accept, release, reject = 1, 2, 3
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, ack := range asked.AcknowledgementBatches {
		at := place{asked.Partition, ack.FirstOffset}
		if _, known := l.confirmed[at]; !known && result.AcknowledgeErrorCode == 0 && ack.AcknowledgeTypes[0] != release {
			l.confirmed[at] = len(l.confirmed)
		}
	}
	asked.AcknowledgementBatches = nil
	for _, acquired := range result.AcquiredRecords {
		for offset := acquired.FirstOffset; offset <= acquired.LastOffset; offset++ {
			at, kind := place{asked.Partition, offset}, []int8{accept, accept, reject, release}[rand.IntN(4)]
			order, confirmed := l.confirmed[at]
			assert.False(l.t, confirmed && order < began, "%+v is delivered after its acknowledgement was confirmed", at)
			if acquired.DeliveryCount > 1 {
				kind = accept
			}
			l.finished[at] = l.finished[at] || kind != release
			asked.AcknowledgementBatches = append(asked.AcknowledgementBatches,
				kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{FirstOffset: offset, LastOffset: offset, AcknowledgeTypes: []int8{kind}})
		}
	}
	return asked
}

func (l *shareLedger) awaitProgress() {
	l.t.Helper()
	before := l.confirmations()
	eventually.True(l.t, "acknowledgements are confirmed", func() bool { return l.confirmations() > before+100 })
}

// requireFinished waits until the group has no lag, and checks that it has skipped no record.
func (l *shareLedger) requireFinished() {
	l.t.Helper()
	client := newClient(l.t, l.cluster)
	var partitions []kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition
	eventually.NoError(l.t, func(ctx context.Context) error {
		request := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: l.group()}}}
		response, err := request.RequestWith(ctx, client)
		if err != nil || len(response.Groups[0].Topics) == 0 {
			return fmt.Errorf("%+v: %w", response, err)
		}
		partitions = response.Groups[0].Topics[0].Partitions
		for _, p := range partitions {
			if p.Lag != 0 {
				return fmt.Errorf("the group is at %+v", p)
			}
		}
		return nil
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	require.Len(l.t, partitions, int(l.partitions))
	for _, p := range partitions {
		for offset := range p.StartOffset {
			require.True(l.t, l.finished[place{p.Partition, offset}], "offset %d of partition %d was skipped", offset, p.Partition)
		}
	}
}

// shareThrough causes each fault while a share group consumes a topic that is being written.
func shareThrough(t *testing.T, c *harness.Cluster, faults ...func(*shareLedger)) {
	tp := createTopic(t, c, "jobs", 3)
	l := startShareLedger(tp)
	for _, fault := range faults {
		_, stop := newLedger(tp).startLoad(smallWriter)
		l.awaitProgress()
		fault(l)
		l.awaitProgress()
		stop()
	}
	l.requireFinished()
}

func TestAShareGroupSkipsAndRepeatsNothingThroughKillsAndFreezes(t *testing.T) {
	t.Parallel()
	kill := func(choose func(*topic) *harness.Broker) func(*shareLedger) {
		return func(l *shareLedger) {
			b := choose(l.topic)
			require.NoError(t, b.Kill())
			l.awaitProgress()
			require.NoError(t, b.Start(t.Context()))
		}
	}
	freezeLeader := func(l *shareLedger) {
		b := l.leader()
		require.NoError(t, b.Pause())
		eventually.NoError(t, func(ctx context.Context) error {
			client := newClient(t, l.cluster) // With all seeds, each new one could wait for the frozen broker.
			require.NoError(t, client.UpdateSeedBrokers(l.cluster.Broker(b.ID%3+1).Addr))
			described, err := kadm.NewClient(client).ListTopics(ctx, l.name)
			if err == nil && described[l.name].Partitions[0].Leader == b.ID {
				err = fmt.Errorf("%s still leads", b)
			}
			return err
		})
		l.awaitProgress()
		require.NoError(t, b.Resume())
	}
	c := harness.Run(t, harness.Options{Settings: everyBrokerCoordinates})
	shareThrough(t, c, kill((*topic).leader), kill((*topic).coordinator), freezeLeader)
}

func TestAShareGroupSkipsAndRepeatsNothingThroughPowerCuts(t *testing.T) {
	t.Parallel()
	for _, brokers := range []int{1, 3} {
		t.Run(fmt.Sprint(brokers, " brokers"), func(t *testing.T) {
			t.Parallel()
			c, _ := runOnDisks(t, brokers, strictDisk)
			cutPower := func(*shareLedger) {
				require.NoError(t, c.CutPower())
				require.NoError(t, c.Start(t.Context()))
			}
			shareThrough(t, c, cutPower, cutPower)
		})
	}
}
