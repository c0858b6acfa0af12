package replication

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
)

const (
	batchTimeout    = 10 * time.Second
	batchRetryDelay = 200 * time.Millisecond
)

// batchQueue collects items for one goroutine, which handles all that are waiting at once. Most are things
// to tell the controller, so that one request carries many. It holds each item at most once.
type batchQueue[T comparable] struct {
	mu     sync.Mutex
	items  map[T]struct{}
	filled chan struct{}
}

func newBatchQueue[T comparable]() *batchQueue[T] {
	return &batchQueue[T]{items: map[T]struct{}{}, filled: make(chan struct{}, 1)}
}

// add never blocks, and may be called under any lock.
func (q *batchQueue[T]) add(items ...T) {
	q.postpone(items...)
	notify.Poke(q.filled)
}

// postpone queues items that are sent only after the next call of add.
func (q *batchQueue[T]) postpone(items ...T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, item := range items {
		q.items[item] = struct{}{}
	}
}

// run sends the queued items, retrying until that succeeds, and returns when m closes. The purpose
// completes the log message "could not ...".
func (q *batchQueue[T]) run(m *ReplicaManager, purpose string, send func(context.Context, []T) error) {
	for ctx := m.ctx; ; {
		select {
		case <-ctx.Done():
			return
		case <-q.filled:
		}
		q.mu.Lock()
		items := slices.Collect(maps.Keys(q.items))
		q.items = map[T]struct{}{}
		q.mu.Unlock()
		if len(items) == 0 {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, batchTimeout)
		err := send(attempt, items)
		cancel()
		if err != nil && ctx.Err() == nil {
			m.log.Warn("could not "+purpose+"; trying again", zap.Error(err))
			q.add(items...)
			notify.Sleep(ctx, batchRetryDelay, nil)
		}
	}
}
