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
	controllerTimeout = 10 * time.Second
	controllerPause   = 200 * time.Millisecond
)

// controllerQueue collects things to tell the controller, so that one request carries many.
type controllerQueue[T comparable] struct {
	mu     sync.Mutex
	items  map[T]struct{}
	filled chan struct{}
}

func newControllerQueue[T comparable]() *controllerQueue[T] {
	return &controllerQueue[T]{items: map[T]struct{}{}, filled: make(chan struct{}, 1)}
}

func (o *controllerQueue[T]) add(items ...T) {
	o.mu.Lock()
	for _, item := range items {
		o.items[item] = struct{}{}
	}
	o.mu.Unlock()
	notify.Poke(o.filled)
}

// deliver sends what is added, again and again until it succeeds, and returns when m closes.
func (o *controllerQueue[T]) deliver(m *ReplicaManager, purpose string, send func(context.Context, []T) error) {
	for ctx := m.ctx; ; {
		select {
		case <-ctx.Done():
			return
		case <-o.filled:
		}
		m.yield(purpose, metadata.TopicIDPartition{})
		o.mu.Lock()
		items := slices.Collect(maps.Keys(o.items))
		o.items = map[T]struct{}{}
		o.mu.Unlock()
		if len(items) == 0 {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, controllerTimeout)
		err := send(attempt, items)
		cancel()
		if err != nil && ctx.Err() == nil {
			m.log.Warn("could not "+purpose+"; trying again", zap.Error(err))
			o.add(items...)
			notify.Sleep(ctx, controllerPause, nil)
		}
	}
}

func (m *ReplicaManager) sendProposals(ctx context.Context, leaders []*Leader) error {
	var changes []metadata.ISRChange
	for _, leader := range leaders {
		if proposal := leader.proposal(); proposal != nil {
			changes = append(changes, *proposal)
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return m.options.Controller.AlterPartition(ctx, m.self.Broker, m.self.BrokerEpoch, changes)
}

func (m *ReplicaManager) confirmDeletions(ctx context.Context, topics []metadata.TopicID) error {
	return m.options.Controller.ConfirmDeleted(ctx, m.self.Broker, m.self.BrokerEpoch, topics)
}
