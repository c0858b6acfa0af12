package inbuf

import (
	"context"
	"math"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// freeBufferBytes is the buffer that each Reader may have outside the budget, so that small frames never
	// wait or touch anything shared.
	freeBufferBytes = 32 << 10
	// While others wait, a Reader with a reservation must receive minProgress bytes in every progressInterval.
	progressInterval = 10 * time.Second
	minProgress      = 256 << 10
	// maxStall is how long a Reader that holds memory may receive nothing in the middle of a frame, while
	// others wait.
	maxStall = time.Second
	// maxPriorityFrame is the largest frame for the priority queue. It fits a batch of Kafka's default maximum
	// size.
	maxPriorityFrame = 2 << 20
)

// Budget bounds the buffers of many Readers. Half of it is shared: Readers take from that as bytes arrive,
// without a lock or a wait. A frame that finds that half used up queues for a reservation from the other half.
// A reservation covers the whole frame, so its holder never waits for memory again, and Readers cannot
// deadlock with half a frame each.
type Budget struct {
	half       int64
	sharedUsed atomic.Int64 // of the shared half
	// Each queue of reservations has a quarter of the budget. The priority queue is for frames of ordinary
	// size from senders that have completed a frame before, so that they do not wait behind huge frames, or
	// behind senders that never finish one.
	priority, general *semaphore.Weighted
	waiting           atomic.Int32
}

// NewBudget returns a Budget of limit bytes. Frames of more than a quarter of that are still read, one at a
// time.
func NewBudget(limit int64) *Budget {
	return &Budget{half: limit / 2, priority: semaphore.NewWeighted(limit / 4), general: semaphore.NewWeighted(limit / 4)}
}

// NewReader returns a Reader whose buffers count against the budget. A wait for memory ends with ctx. If the
// Reader stalls while others wait, evict is called, and must make the Reader's owner call Release.
func (b *Budget) NewReader(ctx context.Context, conn net.Conn, evict func()) *Reader {
	r := NewReader(conn)
	r.usage = usage{budget: b, ctx: ctx, evict: evict}
	return r
}

// usage is one Reader's part of a Budget. If budget is nil, every request for memory is granted.
type usage struct {
	budget      *Budget
	ctx         context.Context
	evict       func()
	shared      int64
	reservation *reservation

	reading    atomic.Bool
	stallTimer *time.Timer
}

// reservation is the right to a buffer for one whole frame.
type reservation struct {
	size     int64
	frame    int64 // the position in the stream of the frame that it is for
	received atomic.Int64
	end      func()
}

// resize records that the Reader's buffer now has this capacity. It reports false, and changes nothing, if the
// shared half has no room for a larger one.
func (u *usage) resize(capacity int) bool {
	if u.budget == nil {
		return true
	}
	shared := int64(capacity)
	if capacity <= freeBufferBytes || u.reservation != nil {
		shared = 0
	}
	for change := shared - u.shared; change != 0; {
		used := u.budget.sharedUsed.Load()
		if change > 0 && used+change > u.budget.half {
			return false
		}
		if u.budget.sharedUsed.CompareAndSwap(used, used+change) {
			break
		}
	}
	u.shared = shared
	return true
}

// reserve waits, first come first served, until the frame may have a buffer of this capacity. It then watches
// the Reader's progress until endReservation.
func (u *usage) reserve(frame int64, capacity int) error {
	b, queue := u.budget, u.budget.general
	if frame > 0 && capacity <= maxPriorityFrame {
		queue = b.priority
	}
	reserved := &reservation{size: min(int64(capacity), b.half/2), frame: frame}
	if !queue.TryAcquire(reserved.size) {
		b.waiting.Add(1)
		defer b.waiting.Add(-1)
		if err := queue.Acquire(u.ctx, reserved.size); err != nil {
			return err
		}
	}
	ended, watched := make(chan struct{}), make(chan struct{})
	watch := time.AfterFunc(progressInterval, func() {
		defer close(watched)
		for reserved.received.Swap(0) >= minProgress || b.waiting.Load() == 0 {
			select {
			case <-ended:
				return
			case <-time.After(progressInterval):
			}
		}
		u.evict()
	})
	reserved.end = func() {
		if close(ended); !watch.Stop() {
			<-watched
		}
		queue.Release(reserved.size)
	}
	u.reservation = reserved
	return nil
}

func (u *usage) endReservation() {
	if u.reservation != nil {
		u.reservation.end()
		u.reservation = nil
	}
}

// watchRead starts the timer that detects a stalled read. It reports false if the Reader holds no memory of
// the budget, and otherwise the caller must call endRead.
func (u *usage) watchRead() bool {
	if u.shared == 0 && u.reservation == nil {
		return false
	}
	if u.stallTimer == nil {
		u.stallTimer = time.AfterFunc(math.MaxInt64, u.onStall)
	}
	u.reading.Store(true)
	u.stallTimer.Reset(maxStall)
	return true
}

// onStall runs when a read has lasted for maxStall, and evicts the Reader if others are waiting.
func (u *usage) onStall() {
	switch {
	case !u.reading.Load():
	case u.budget.waiting.Load() > 0:
		u.evict()
	default:
		u.stallTimer.Reset(maxStall)
	}
}

func (u *usage) endRead() {
	u.reading.Store(false)
	u.stallTimer.Stop()
}
