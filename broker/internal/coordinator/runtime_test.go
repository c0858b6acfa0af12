package coordinator

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
)

const (
	testTopic     = "state"
	commitTimeout = 5 * time.Second
)

// counter is the smallest coordinator: its state is the number of batches in the log.
type counter struct {
	*Shard
	count   int
	timerAt time.Time
	timers  atomic.Int32
}

func (c *counter) Replay(batch.Batch) error { c.count++; return nil }
func (c *counter) Start(int64)              {}
func (c *counter) NextTimer() time.Time     { return c.timerAt }

func (c *counter) OnTimer() {
	c.timers.Add(1)
	_ = c.setTimer(time.Time{})
}

func (c *counter) setTimer(at time.Time) error {
	return c.Update(func(Appender) error { c.timerAt = at; return nil })
}

func (c *counter) increment() (end int64, err error) {
	err = c.Update(func(log Appender) (err error) {
		if end, err = log.Append(oneRecord()); err == nil {
			c.count++
		}
		return err
	})
	return end, err
}

func oneRecord() batch.Batch {
	return batch.Build([]batch.Record{{Timestamp: time.Now().UnixMilli(), Key: []byte("k")}})
}

func newCounters(t *testing.T) *Runtime[*counter] {
	runtime := NewRuntime(Options[*counter]{
		Topic: testTopic, Image: metadata.NewImage, CommitTimeout: commitTimeout,
		Logger:     func(int32) *zap.Logger { return zap.NewNop() },
		NewMachine: func(s *Shard) *counter { return &counter{Shard: s} },
	})
	t.Cleanup(runtime.Close)
	return runtime
}

// stubLog is a read-only Log of size batches, which it returns one at a time.
type stubLog struct {
	Log
	size int64
	// beforeRead, unless nil, may block or fail a read.
	beforeRead func(offset int64) error
}

func (l stubLog) Bounds() (start, end int64) { return 0, l.size }

func (l stubLog) Read(offset int64, _ int) ([]byte, error) {
	if l.beforeRead != nil {
		if err := l.beforeRead(offset); err != nil {
			return nil, err
		}
	}
	b := oneRecord()
	b.AssignOffsets(offset, 0)
	return b, nil
}

func loaded(t *testing.T, runtime *Runtime[*counter], partition int32) *counter {
	c, err := runtime.At(t.Context(), partition)
	require.NoError(t, err)
	return c
}

func TestASlowLoadDelaysNeitherOtherPartitionsNorElections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runtime, disk := newCounters(t), make(chan struct{})
		defer close(disk)
		runtime.OnElection(0, stubLog{size: 1, beforeRead: func(int64) error { <-disk; return nil }})
		runtime.OnElection(1, stubLog{size: 2})
		require.Equal(t, 2, loaded(t, runtime, 1).count)
		_, err := runtime.At(t.Context(), 0)
		require.ErrorIs(t, err, kerr.CoordinatorLoadInProgress)

		require.Empty(t, runtime.Problems(7), "a load that is only slow has not failed")

		waiting := make(chan error)
		go func() { _, err := runtime.At(t.Context(), 0); waiting <- err }()
		synctest.Wait()
		runtime.OnElection(0, stubLog{size: 3})
		require.ErrorIs(t, <-waiting, kerr.NotCoordinator)
		require.Equal(t, 3, loaded(t, runtime, 0).count)
	})
}

func TestAFailedLoadStartsAgainWithANewMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runtime, failed := newCounters(t), false
		runtime.OnElection(0, stubLog{size: 3, beforeRead: func(offset int64) error {
			if offset == 2 && !failed {
				failed = true
				return errors.New("unreadable")
			}
			return nil
		}})
		_, err := runtime.At(t.Context(), 0)
		require.ErrorIs(t, err, kerr.CoordinatorLoadInProgress)
		require.Len(t, runtime.Problems(7), 1)
		require.Equal(t, "broker 7 cannot load 1 partition(s) of state, so their clients get COORDINATOR_LOAD_IN_PROGRESS "+
			"(first: partition 0: reading offset 2: unreadable)", runtime.Problems(7)[0].What)
		time.Sleep(minLoadBackoff)
		require.Equal(t, 3, loaded(t, runtime, 0).count)
		require.Empty(t, runtime.Problems(7))
	})
}

func TestTheTimerFollowsTheMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runtime := newCounters(t)
		runtime.OnElection(0, stubLog{})
		c := loaded(t, runtime, 0)
		timersAfter := func(span time.Duration) int32 {
			time.Sleep(span)
			synctest.Wait()
			return c.timers.Load()
		}
		require.NoError(t, c.setTimer(time.Now().Add(time.Hour)))
		require.NoError(t, c.setTimer(time.Now().Add(time.Minute)))
		require.EqualValues(t, 0, timersAfter(time.Minute-1))
		require.EqualValues(t, 1, timersAfter(1))
		require.EqualValues(t, 1, timersAfter(2*time.Hour))
		runtime.FireTimers()
		require.EqualValues(t, 2, timersAfter(0))
	})
}

func TestCloseUnloadsEveryShardAndWaitsForItsTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runtime, finished := newCounters(t), false
		runtime.OnElection(0, stubLog{})
		c := loaded(t, runtime, 0)
		require.NoError(t, c.Update(func(Appender) error {
			c.Go(func() {
				<-c.Context().Done()
				time.Sleep(time.Second)
				finished = true
			})
			return nil
		}))
		runtime.Close()
		require.True(t, finished)
		_, err := c.increment()
		require.ErrorIs(t, err, kerr.NotCoordinator)
		runtime.OnElection(0, stubLog{})
		require.Empty(t, runtime.Partitions())
		_, err = runtime.For(context.Background(), "key")
		require.ErrorIs(t, err, kerr.NotCoordinator)
	})
}
