package txn

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn/state"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

const timeout = 10 * time.Minute

var both = []TopicPartition{{Topic: "t", Partition: 0}, {Topic: "t", Partition: 1}}

// rig is a coordinator on a fake clock, with a transaction open in both partitions. It plays the
// coordinator's log and the partitions' leaders.
type rig struct {
	*Coordinator
	t        *testing.T
	producer Producer

	mu        sync.Mutex
	changed   chan struct{}
	epoch     int32
	batches   []batch.Batch // of one record each
	committed int
	// stalled keeps the high watermark where it is.
	stalled bool
	// unwritable partitions refuse a marker, and unreplicated ones fail to commit it.
	unwritable, unreplicated map[int32]bool
	// hang makes the next append wait until it is closed, and fail.
	hang chan struct{}
	// marked holds the last marker that each partition committed.
	marked map[int32]batch.Marker
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		settings, err := config.Load(config.Sources{})
		require.NoError(t, err)
		topic := metadata.TopicID{2}
		image, _ := metadata.NewImage().Apply(1, []metadata.Record{
			{Broker: &metadata.Broker{ID: 1, Node: "self", State: metadata.Live}},
			{Topic: &metadata.Topic{ID: metadata.TopicID{1}, Name: internaltopic.Transactions, PartitionCount: 1}},
			{Topic: &metadata.Topic{ID: topic, Name: "t", PartitionCount: 2}},
			{Partition: &metadata.Partition{Key: metadata.TopicIDPartition{Topic: topic, Partition: 0}, Leader: 1}},
			{Partition: &metadata.Partition{Key: metadata.TopicIDPartition{Topic: topic, Partition: 1}, Leader: 1}},
		})
		r := &rig{t: t, changed: make(chan struct{}), marked: map[int32]batch.Marker{}}
		r.Coordinator = New(Options{
			Self: 1, Settings: settings, Logger: zap.NewNop(), AppendMarker: r.appendMarker,
			Image:         func() *metadata.Image { return image },
			NewProducerID: func(context.Context) (int64, error) { return 7, nil },
		})
		defer r.Close()
		r.failOver(false)
		r.producer, err = r.InitProducerID(t.Context(), "id", state.NoProducer, int32(timeout.Milliseconds()))
		require.NoError(t, err)
		require.NoError(t, r.AddPartitions(t.Context(), "id", r.producer, both))
		test(t, r)
	})
}

// set makes a change under the lock, and wakes those who wait for the log.
func (r *rig) set(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if change(); !r.stalled {
		r.committed = len(r.batches)
	}
	close(r.changed)
	r.changed = make(chan struct{})
}

// failOver starts the next leader epoch, on a replica that may lack what was not committed.
func (r *rig) failOver(losesTail bool) {
	log := epochLog{rig: r}
	r.set(func() {
		r.epoch++
		if log.epoch = r.epoch; losesTail {
			r.batches = r.batches[:r.committed]
		}
	})
	r.OnElection(0, log)
	pass(time.Second)
}

func pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

// appendMarker checks that each marker carries out a committed decision.
func (r *rig) appendMarker(_ context.Context, p TopicPartition, marker batch.Marker) (committed func(context.Context) error, err error) {
	var hang chan struct{}
	if r.set(func() { hang, r.hang = r.hang, nil }); hang != nil {
		<-hang
		return nil, kerr.NotLeaderForPartition
	}
	r.set(func() {
		assert.True(r.t, slices.ContainsFunc(r.batches[:r.committed], func(b batch.Batch) bool {
			stored := r.decode(b)
			return stored.IsPrepared() && stored.Marker(marker.CoordinatorEpoch) == marker
		}), "%+v precedes its decision", marker)
		if r.unwritable[p.Partition] {
			err = kerr.NotLeaderForPartition
		}
	})
	return func(context.Context) (err error) {
		r.set(func() {
			if r.unreplicated[p.Partition] {
				err = kerr.NotEnoughReplicasAfterAppend
			} else {
				r.marked[p.Partition] = marker
			}
		})
		return err
	}, err
}

func (r *rig) decode(b batch.Batch) *state.Transaction {
	found := map[string]*state.Transaction{}
	assert.NoError(r.t, replay(found, b))
	return found["id"]
}

func (r *rig) commit() error {
	_, err := r.EndTxn(r.t.Context(), "id", r.producer, true, true)
	return err
}

// expect checks the last state in the log, and which partitions have a marker, and of what kind.
func (r *rig) expect(want kmsg.TransactionState, commits map[int32]bool) {
	r.t.Helper()
	pass(time.Minute)
	r.mu.Lock()
	defer r.mu.Unlock()
	require.Equal(r.t, want, r.decode(r.batches[len(r.batches)-1]).State)
	require.True(r.t, maps.EqualFunc(r.marked, commits, func(m batch.Marker, commit bool) bool { return m.Commit == commit }), "%+v", r.marked)
}

// epochLog is the rig's log for one leader epoch.
type epochLog struct {
	coordinator.Log // for what only groups use
	rig             *rig
	epoch           int32
}

func (l epochLog) LeaderEpoch() int32 { return l.epoch }

func (l epochLog) Append(b batch.Batch) (end int64, err error) {
	r := l.rig
	r.set(func() {
		if r.epoch != l.epoch {
			err = kerr.NotLeaderForPartition
			return
		}
		b.AssignOffsets(int64(len(r.batches)), l.epoch)
		r.batches, end = append(r.batches, b), b.LastOffset()+1
	})
	return end, err
}

func (l epochLog) AwaitHighWatermark(ctx context.Context, end int64) error {
	for r := l.rig; ctx.Err() == nil; {
		r.mu.Lock()
		over, reached, changed := r.epoch != l.epoch, int64(r.committed) >= end, r.changed
		r.mu.Unlock()
		switch {
		case over:
			return kerr.NotLeaderForPartition
		case reached:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (l epochLog) Bounds() (start, end int64) {
	l.rig.set(func() { end = int64(len(l.rig.batches)) })
	return 0, end
}

func (l epochLog) Read(offset int64, _ int) (data []byte, err error) {
	l.rig.set(func() { data = slices.Concat(l.rig.batches[offset:]...) })
	return data, nil
}

var committed, aborted = map[int32]bool{0: true, 1: true}, map[int32]bool{0: false, 1: false}

func TestAnOpenTransactionCommitsAfterAFailover(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.failOver(true)
		r.expect(state.Ongoing, nil)
		require.NoError(t, r.commit())
		r.expect(state.CompleteCommit, committed)
	})
}

func TestAFailoverDoesNotPutOffTheTimeout(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		pass(timeout - 5*time.Second)
		r.failOver(true)
		r.expect(state.CompleteAbort, aborted)
		require.ErrorIs(t, r.commit(), kerr.ProducerFenced)
	})
}

func TestAnUncommittedDecisionSendsNoMarker(t *testing.T) {
	decide := func(t *testing.T, r *rig) {
		r.set(func() { r.stalled = true })
		require.ErrorIs(t, r.commit(), kerr.CoordinatorNotAvailable)
		r.expect(state.PrepareCommit, nil)
	}
	t.Run("and the next coordinator, which has it, waits too", func(t *testing.T) {
		withRig(t, func(t *testing.T, r *rig) {
			decide(t, r)
			r.failOver(false)
			require.ErrorIs(t, r.commit(), kerr.CoordinatorNotAvailable)
			r.expect(state.PrepareCommit, nil)
			r.set(func() { r.stalled = false })
			r.expect(state.CompleteCommit, committed)
			require.NoError(t, r.commit())
		})
	})
	t.Run("so the next coordinator, which lacks it, may abort", func(t *testing.T) {
		withRig(t, func(t *testing.T, r *rig) {
			decide(t, r)
			r.failOver(true)
			r.set(func() { r.stalled = false })
			r.expect(state.Ongoing, nil)
			pass(timeout)
			r.expect(state.CompleteAbort, aborted)
		})
	})
}

func TestMarkersAreRetriedAcrossAFailoverUntilEachIsCommitted(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.set(func() { r.unwritable = map[int32]bool{1: true} })
		next, err := r.EndTxn(t.Context(), "id", r.producer, true, true)
		require.NoError(t, err)
		r.expect(state.PrepareCommit, map[int32]bool{0: true})
		r.set(func() { r.unwritable, r.unreplicated = nil, r.unwritable })
		r.failOver(true)
		pass(timeout)
		r.expect(state.PrepareCommit, map[int32]bool{0: true})
		require.ErrorIs(t, r.AddPartitions(t.Context(), "id", next, both), kerr.ConcurrentTransactions)
		r.set(func() { r.unreplicated = nil })
		r.expect(state.CompleteCommit, committed)
		require.NoError(t, r.AddPartitions(t.Context(), "id", next, both))
	})
}

func TestAwaitMarkersOutlastsACommitThatLacksOne(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		await := func(leaderEpoch int32) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return r.AwaitMarkers(ctx, 0, leaderEpoch)
		}
		require.NoError(t, await(1), "an open transaction is not waited for")
		r.set(func() { r.unreplicated = map[int32]bool{1: true} })
		require.NoError(t, r.commit())
		require.ErrorIs(t, await(1), context.DeadlineExceeded)
		require.ErrorIs(t, await(2), kerr.NotCoordinator)
		r.failOver(false)
		require.ErrorIs(t, await(2), context.DeadlineExceeded)
		r.set(func() { r.unreplicated = nil })
		require.NoError(t, await(2))
	})
}

func TestALostCompletionRepeatsTheSameMarkers(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.set(func() { r.unwritable = map[int32]bool{1: true} })
		next, err := r.EndTxn(t.Context(), "id", r.producer, true, true)
		require.NoError(t, err)
		r.set(func() { r.stalled, r.unwritable = true, nil })
		r.expect(state.CompleteCommit, committed)
		require.ErrorIs(t, r.AddPartitions(t.Context(), "id", next, both), kerr.CoordinatorNotAvailable, "the next transaction must not begin yet")
		var want batch.Marker
		r.set(func() { want = r.marked[0] })
		r.failOver(true)
		r.set(func() { r.stalled = false })
		r.expect(state.CompleteCommit, committed)
		want.CoordinatorEpoch++
		r.set(func() { assert.Equal(t, map[int32]batch.Marker{0: want, 1: want}, r.marked) })
	})
}

func TestAnUnusedIDExpires(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		require.NoError(t, r.commit())
		settings := r.options.Settings
		interval := config.TransactionalIDExpiryCheckInterval.Get(settings)
		pass(config.TransactionalIDExpiration.Get(settings) - interval)
		_, err := r.Describe(t.Context(), "id")
		require.NoError(t, err)
		pass(2 * interval)
		for range 2 {
			_, err = r.Describe(t.Context(), "id")
			require.ErrorIs(t, err, kerr.TransactionalIDNotFound)
			r.failOver(true)
		}
	})
}

func TestAMarkerThatHangsOnThisBrokerIsSentAgain(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		hang := make(chan struct{})
		defer close(hang)
		r.set(func() { r.hang = hang })
		require.NoError(t, r.commit())
		r.expect(kmsg.TransactionStateCompleteCommit, map[int32]bool{0: true, 1: true})
	})
}
