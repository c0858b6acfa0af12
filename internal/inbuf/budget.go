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
	// freeBufferBytes is the buffer that each reader may have outside the budget, so that small frames
	// neither wait nor touch anything shared.
	freeBufferBytes = 32 << 10
	// While others wait, the holder of a lease must receive minProgress bytes in each period of patience.
	progressInterval = 10 * time.Second
	minProgress      = 256 << 10
	// Meanwhile no holder of memory may fall silent for this long in the middle of a frame.
	maxStall = time.Second
	// maxPriorityFrame has room for a batch of Kafka's default limit.
	maxPriorityFrame = 2 << 20
)

// Budget bounds the buffers of many readers. One half is spare: it is taken as bytes arrive, with
// no lock and no wait. A frame that finds none left queues for a lease on the other half. A lease
// covers the whole frame, so its holder never waits for memory, and nobody waits in a circle.
type Budget struct {
	half       int64
	sharedUsed atomic.Int64 // of the spare half
	// Each queue has a quarter. The express one is for frames of usual size from senders that have
	// completed one, so that they do not stand behind huge frames and those that will never end.
	priority, general *semaphore.Weighted
	waiting           atomic.Int32
}

// NewBudget allows limit bytes. A frame of more than a quarter of that is still read, one at a time.
func NewBudget(limit int64) *Budget {
	return &Budget{half: limit / 2, priority: semaphore.NewWeighted(limit / 4), general: semaphore.NewWeighted(limit / 4)}
}

// NewReader is the package's NewReader within the budget. A wait for memory ends with ctx. If the
// reader keeps others waiting and makes no progress, evict is called, and must bring about its Release.
func (b *Budget) NewReader(ctx context.Context, conn net.Conn, evict func()) *Reader {
	r := NewReader(conn)
	r.usage = usage{budget: b, ctx: ctx, evict: evict}
	return r
}

// usage is what one reader has of a budget. Without a budget it is granted everything.
type usage struct {
	budget      *Budget
	ctx         context.Context
	evict       func()
	shared      int64
	reservation *reservation

	reading    atomic.Bool
	stallTimer *time.Timer
}

type reservation struct {
	size     int64
	frame    int64 // the position in the stream of the frame that it is for
	received atomic.Int64
	end      func()
}

// resize accounts for a buffer of this capacity in place of the last. Only growth can be refused.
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

// reserve waits, first come first served, until the frame may have a buffer of this capacity.
func (u *usage) reserve(frame int64, capacity int) error {
	b, queue := u.budget, u.budget.general
	if frame > 0 && capacity <= maxPriorityFrame {
		queue = b.priority
	}
	l := &reservation{size: min(int64(capacity), b.half/2), frame: frame}
	if !queue.TryAcquire(l.size) {
		b.waiting.Add(1)
		defer b.waiting.Add(-1)
		if err := queue.Acquire(u.ctx, l.size); err != nil {
			return err
		}
	}
	ended, watched := make(chan struct{}), make(chan struct{})
	watch := time.AfterFunc(progressInterval, func() {
		defer close(watched)
		for l.received.Swap(0) >= minProgress || b.waiting.Load() == 0 {
			select {
			case <-ended:
				return
			case <-time.After(progressInterval):
			}
		}
		u.evict()
	})
	l.end = func() {
		if close(ended); !watch.Stop() {
			<-watched
		}
		queue.Release(l.size)
	}
	u.reservation = l
	return nil
}

func (u *usage) endReservation() {
	if u.reservation != nil {
		u.reservation.end()
		u.reservation = nil
	}
}

// watchRead lasts until endRead, and reports whether there is anything to watch over.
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
