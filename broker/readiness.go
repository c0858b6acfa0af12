package broker

import (
	"context"
	"fmt"
	"time"
)

// readinessCheckInterval is how often readiness is checked. Some of its conditions, such as a complete
// voter set, change without a change in the metadata.
const readinessCheckInterval = 25 * time.Millisecond

func (b *Broker) setUnready(reason string) { b.setWaiting(reason, nil) }

// setWaiting is setUnready for a step of the start that depends on other brokers. Unless obstacle is nil,
// it is asked for what holds the step up whenever the reason is read.
func (b *Broker) setWaiting(reason string, obstacle func() error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unready, b.obstacle = reason, obstacle
	b.readiness.Raise()
}

func (b *Broker) unreadyReason() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.obstacle != nil {
		if err := b.obstacle(); err != nil {
			return b.unready + ": " + err.Error()
		}
	}
	return b.unready
}

// awaitReady returns once the broker is ready, and keeps the reason up to date until then. A ready
// broker stays ready even if it later falls behind, because restarting it would not help.
func (s *server) awaitReady(ctx context.Context) error {
	ticker := time.NewTicker(readinessCheckInterval)
	defer ticker.Stop()
	for {
		// The image is read second, because only then is it known to be current.
		reason := s.node.Lifecycle.Unready()
		if lagging := s.node.Image().Load(s.services.self.ID).CatchingUp; reason == "" && lagging > 0 {
			reason = fmt.Sprintf("catching up on %d partitions", lagging)
		}
		s.broker.setUnready(reason)
		if reason == "" {
			s.log.Info("ready")
			return nil
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
