package txn

import (
	"context"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// allocateTimeout is how long a request for a producer ID may wait for the controller.
const allocateTimeout = 5 * time.Second

// ProducerIDManager hands out producer IDs from blocks that the controller allocates to this
// broker (KIP-730). It is safe for concurrent use.
//
// It takes a new block when half of the current one is used, so that producers can still start
// for a while when there is no controller.
type ProducerIDManager struct {
	allocate      func(context.Context) (first int64, count int32, err error)
	hasController func() bool
	lowest        func() int64

	// mu is never held during a call to the controller.
	mu sync.Mutex
	// The IDs from next up to end are unused. The block is due for replacement once next reaches
	// refillAt.
	next, refillAt, end int64
	// refilled is non-nil while a caller asks the controller for a block, and is closed afterwards.
	refilled chan struct{}
}

// NewProducerIDManager returns a manager that has no block yet. It calls allocate to get a block
// from the controller, and hasController to learn whether one is known. It replaces a block that
// lies below what lowest returns.
func NewProducerIDManager(allocate func(context.Context) (first int64, count int32, err error), hasController func() bool, lowest func() int64) *ProducerIDManager {
	return &ProducerIDManager{allocate: allocate, hasController: hasController, lowest: lowest}
}

// Reserve takes the first block. Call it before Next.
func (m *ProducerIDManager) Reserve(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refill(ctx)
}

// Next returns an ID that no producer has had. One caller at a time asks the controller for a
// block. The others go on with the current block, and wait only if it is used up.
func (m *ProducerIDManager) Next(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, allocateTimeout)
	defer cancel()
	hasController, lowest := m.hasController(), m.lowest()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.next < lowest && hasController {
		m.next = m.end
	}
	for m.next == m.end && m.refilled != nil {
		if err := m.awaitRefill(ctx); err != nil {
			return 0, err
		}
	}
	if m.refilled == nil && (m.next == m.end || m.next >= m.refillAt && hasController) {
		if err := m.refill(ctx); err != nil && m.next == m.end {
			return 0, err
		}
	}
	m.next++
	return m.next - 1, nil
}

// refill replaces the block. The caller holds mu, which refill releases during the call.
func (m *ProducerIDManager) refill(ctx context.Context) error {
	refilled := make(chan struct{})
	m.refilled = refilled
	m.mu.Unlock()
	first, count, err := m.allocate(ctx)
	m.mu.Lock()
	if err == nil {
		m.next, m.refillAt, m.end = first, first+int64(count/2), first+int64(count)
	}
	m.refilled = nil
	close(refilled)
	return err
}

// awaitRefill waits for another caller's refill. The caller holds mu, which is released meanwhile.
func (m *ProducerIDManager) awaitRefill(ctx context.Context) error {
	defer notify.BeginWait(ctx).EndWait()
	refilled := m.refilled
	m.mu.Unlock()
	defer m.mu.Lock()
	select {
	case <-refilled:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
