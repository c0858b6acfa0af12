package inbuf

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sender returns a reader of a connection that brings data and then stalls.
func sender(t *testing.T, budget *Budget, data []byte) *Reader {
	client, server := net.Pipe()
	go client.Write(data) //nolint:errcheck // the reader's result is what counts
	t.Cleanup(func() { _ = server.Close() })
	return budget.NewReader(t.Context(), server, func() { _ = server.Close() })
}

func requireUnused(t *testing.T, budget *Budget) {
	t.Helper()
	require.Zero(t, budget.sharedUsed.Load())
	require.True(t, budget.priority.TryAcquire(budget.half/2) && budget.general.TryAcquire(budget.half/2))
}

func TestAFloodStaysWithinTheBudgetAndAllOfItArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, connections = 4 << 20, 200
		noise := make([]byte, 2<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		budget := NewBudget(limit)
		var mu sync.Mutex
		var held, peak int
		hold := func(change int) {
			mu.Lock()
			defer mu.Unlock()
			held += change
			peak = max(peak, held)
		}
		var readers sync.WaitGroup
		for seed := range uint64(connections) {
			r, random := sender(t, budget, noise), rand.New(rand.NewPCG(seed, 0))
			readers.Go(func() {
				defer r.Release()
				for range 4 {
					at, size := int(r.Consumed()), 1+random.IntN(500<<10)>>random.IntN(6)
					frame, err := r.Next(size)
					assert.NoError(t, err)
					assert.True(t, bytes.Equal(noise[at:at+size], frame))
					beyond := max(0, r.capacity()-freeBufferBytes)
					hold(beyond)
					time.Sleep(time.Millisecond)
					hold(-beyond)
				}
			})
		}
		readers.Wait()
		require.LessOrEqual(t, peak, limit)
		require.Greater(t, peak, limit/2, "the flood must need reservations")
		requireUnused(t, budget)
	})
}

func TestAStalledSenderIsEvictedOnlyForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, data := NewBudget(64<<10), make([]byte, 1<<20)
		stalled, evicted := sender(t, budget, data[:100<<10]), make(chan error, 1)
		go func() {
			defer stalled.Release()
			_, err := stalled.Next(len(data))
			evicted <- err
		}()
		time.Sleep(10*progressInterval + maxStall/4)
		small := sender(t, budget, data)
		_, err := small.Next(freeBufferBytes)
		require.NoError(t, err, "a small frame does not wait")
		require.Empty(t, evicted)

		impatient := sender(t, budget, data)
		ctx, cancel := context.WithTimeout(t.Context(), maxStall/4)
		defer cancel()
		impatient.usage.ctx = ctx
		_, err = impatient.Next(len(data))
		require.ErrorIs(t, err, context.DeadlineExceeded)

		large := sender(t, budget, data)
		_, err = large.Next(len(data) - 100)
		require.NoError(t, err, "a frame larger than the whole budget is read")
		require.Error(t, <-evicted)
		large.Trim()
		require.Equal(t, 100, large.Buffered())
		requireUnused(t, budget)
	})
}

func TestHalfFramesDoNotHoldUpASenderOfUsualOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, data := NewBudget(16<<20), make([]byte, 1<<20)
		var stalled sync.WaitGroup
		var readers []*Reader
		for i := range 100 {
			r := sender(t, budget, data[:200<<10])
			readers = append(readers, r)
			stalled.Go(func() {
				defer r.Release()
				_, err := r.Next([]int{1 << 20, 100 << 20}[i%2])
				assert.Error(t, err)
			})
		}
		synctest.Wait()
		usual, start := sender(t, budget, data), time.Now()
		for _, size := range []int{100, len(data) - 100} {
			_, err := usual.Next(size)
			require.NoError(t, err)
		}
		usual.Release()
		require.Zero(t, time.Since(start))

		time.Sleep(2 * maxStall)
		require.Zero(t, budget.sharedUsed.Load(), "the stalled holders of shared memory have gone")
		for _, r := range readers {
			_ = r.conn.Close()
		}
		stalled.Wait()
		requireUnused(t, budget)
	})
}

func TestAReaderThatNoLongerReadsAheadHoldsNothingBetweenFrames(t *testing.T) {
	const frame, frames = 16 << 10, 64
	budget := NewBudget(64 << 20)
	reader := sender(t, budget, make([]byte, frame*frames))
	reader.StopReadingAhead()
	for range frames {
		_, err := reader.Next(frame)
		require.NoError(t, err)
		reader.Trim()
		require.Zero(t, budget.sharedUsed.Load())
	}
}
