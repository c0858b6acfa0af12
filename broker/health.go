package broker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// voterCheckInterval is for the parts of readiness that no metadata change announces.
const voterCheckInterval = 25 * time.Millisecond

func (b *Broker) setUnready(reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unready = reason
	b.readiness.Raise()
}

func (b *Broker) unreadyReason() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.unready
}

// awaitReady latches readiness: a broker that falls behind later is not one to restart.
func (s *server) awaitReady(ctx context.Context) error {
	ticker := time.NewTicker(voterCheckInterval)
	defer ticker.Stop()
	var checked *metadata.Image
	var lagging string
	for {
		if image := s.node.Image(); image != checked {
			checked, lagging = image, outOfSync(image, s.self.ID)
		}
		reason := s.node.Lifecycle.Unready()
		if reason == "" {
			reason = lagging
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

// outOfSync leaves out the replicas that a move is adding: a partition's minimum does not rest on them.
func outOfSync(image *metadata.Image, self int32) string {
	count := 0
	for p := range image.Partitions() {
		if p.Leader != metadata.NoBroker && slices.Contains(p.OriginalReplicas(), self) && !slices.Contains(p.ISR, self) {
			count++
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("catching up on %d partitions", count)
}
