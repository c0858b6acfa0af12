package replication

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

const (
	controllerTimeout    = 10 * time.Second
	controllerRetryDelay = 200 * time.Millisecond
	// maxISRChanges limits one request, and so the Raft entry that decides it.
	maxISRChanges = 10_000
)

// controllerQueue collects things to tell the controller, so that one request carries many. It holds
// each item at most once.
type controllerQueue[T comparable] struct {
	mu     sync.Mutex
	items  map[T]struct{}
	filled chan struct{}
}

func newControllerQueue[T comparable]() *controllerQueue[T] {
	return &controllerQueue[T]{items: map[T]struct{}{}, filled: make(chan struct{}, 1)}
}

// add never blocks, and may be called under any lock.
func (q *controllerQueue[T]) add(items ...T) {
	q.postpone(items...)
	notify.Poke(q.filled)
}

// postpone queues items that are sent only after the next call of add.
func (q *controllerQueue[T]) postpone(items ...T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, item := range items {
		q.items[item] = struct{}{}
	}
}

// run sends the queued items, retrying until that succeeds, and returns when m closes. The purpose
// completes the log message "could not ...".
func (q *controllerQueue[T]) run(m *ReplicaManager, purpose string, send func(context.Context, []T) error) {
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
		attempt, cancel := context.WithTimeout(ctx, controllerTimeout)
		err := send(attempt, items)
		cancel()
		if err != nil && ctx.Err() == nil {
			m.log.Warn("could not "+purpose+"; trying again", zap.Error(err))
			q.add(items...)
			notify.Sleep(ctx, controllerRetryDelay, nil)
		}
	}
}

func (m *ReplicaManager) sendISRChanges(ctx context.Context, leaders []*Leader) error {
	var changes []metadata.ISRChange
	for i, leader := range leaders {
		if len(changes) == maxISRChanges {
			m.isrChanges.add(leaders[i:]...)
			break
		}
		if change := leader.pendingISRChange(); change != nil {
			changes = append(changes, *change)
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return m.options.Controller.AlterPartition(ctx, m.self.Broker, m.self.BrokerEpoch, changes)
}

// confirmDeletions confirms nothing while a log directory is offline, because that may still hold the
// topics' files. The metadata then keeps the deletions, and a later start carries them out.
func (m *ReplicaManager) confirmDeletions(ctx context.Context, topics []metadata.TopicID) error {
	if m.options.Logs.HasOfflineDir() {
		return nil
	}
	return m.options.Controller.ConfirmDeleted(ctx, m.self.Broker, m.self.BrokerEpoch, topics)
}
