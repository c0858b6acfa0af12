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
	// allowance is the buffer that each reader may have outside the budget, so that small frames
	// neither wait nor touch anything shared.
	allowance = 32 << 10
	// While others wait, the holder of a lease must receive minProgress bytes in each period of patience.
	patience    = 10 * time.Second
	minProgress = 256 << 10
	// Meanwhile no holder of memory may fall silent for this long in the middle of a frame.
	maxSilence = time.Second
	// expressFrame has room for a batch of Kafka's default limit.
	expressFrame = 2 << 20
)

// Budget bounds the buffers of many readers. One half is spare: it is taken as bytes arrive, with
// no lock and no wait. A frame that finds none left queues for a lease on the other half. A lease
// covers the whole frame, so its holder never waits for memory, and nobody waits in a circle.
type Budget struct {
	half  int64
	spent atomic.Int64 // of the spare half
	// Each queue has a quarter. The express one is for frames of usual size from senders that have
	// completed one, so that they do not stand behind huge frames and those that will never end.
	express, general *semaphore.Weighted
	waiting          atomic.Int32
}

// NewBudget allows limit bytes. A frame of more than a quarter of that is still read, one at a time.
func NewBudget(limit int64) *Budget {
	return &Budget{half: limit / 2, express: semaphore.NewWeighted(limit / 4), general: semaphore.NewWeighted(limit / 4)}
}

// NewReader is the package's NewReader within the budget. A wait for memory ends with ctx. If the
// reader keeps others waiting and makes no progress, evict is called, and must bring about its Release.
func (b *Budget) NewReader(ctx context.Context, conn net.Conn, evict func()) *Reader {
	r := NewReader(conn)
	r.account = account{budget: b, ctx: ctx, evict: evict}
	return r
}

// account is what one reader has of a budget. Without a budget it is granted everything.
type account struct {
	budget *Budget
	ctx    context.Context
	evict  func()
	spare  int64
	lease  *lease

	reading atomic.Bool
	silence *time.Timer
}

type lease struct {
	size     int64
	frame    int64 // the position in the stream of the frame that it is for
	received atomic.Int64
	end      func()
}

// resize accounts for a buffer of this capacity in place of the last. Only growth can be refused.
func (a *account) resize(capacity int) bool {
	if a.budget == nil {
		return true
	}
	spare := int64(capacity)
	if capacity <= allowance || a.lease != nil {
		spare = 0
	}
	for change := spare - a.spare; change != 0; {
		spent := a.budget.spent.Load()
		if change > 0 && spent+change > a.budget.half {
			return false
		}
		if a.budget.spent.CompareAndSwap(spent, spent+change) {
			break
		}
	}
	a.spare = spare
	return true
}

// awaitLease waits, first come first served, until the frame may have a buffer of this capacity.
func (a *account) awaitLease(frame int64, capacity int) error {
	b, queue := a.budget, a.budget.general
	if frame > 0 && capacity <= expressFrame {
		queue = b.express
	}
	l := &lease{size: min(int64(capacity), b.half/2), frame: frame}
	if !queue.TryAcquire(l.size) {
		b.waiting.Add(1)
		defer b.waiting.Add(-1)
		if err := queue.Acquire(a.ctx, l.size); err != nil {
			return err
		}
	}
	ended, watched := make(chan struct{}), make(chan struct{})
	watch := time.AfterFunc(patience, func() {
		defer close(watched)
		for l.received.Swap(0) >= minProgress || b.waiting.Load() == 0 {
			select {
			case <-ended:
				return
			case <-time.After(patience):
			}
		}
		a.evict()
	})
	l.end = func() {
		if close(ended); !watch.Stop() {
			<-watched
		}
		queue.Release(l.size)
	}
	a.lease = l
	return nil
}

func (a *account) endLease() {
	if a.lease != nil {
		a.lease.end()
		a.lease = nil
	}
}

// watchRead lasts until endRead, and reports whether there is anything to watch over.
func (a *account) watchRead() bool {
	if a.spare == 0 && a.lease == nil {
		return false
	}
	if a.silence == nil {
		a.silence = time.AfterFunc(math.MaxInt64, a.heardNothing)
	}
	a.reading.Store(true)
	a.silence.Reset(maxSilence)
	return true
}

func (a *account) heardNothing() {
	switch {
	case !a.reading.Load():
	case a.budget.waiting.Load() > 0:
		a.evict()
	default:
		a.silence.Reset(maxSilence)
	}
}

func (a *account) endRead() {
	a.reading.Store(false)
	a.silence.Stop()
}
