package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn/state"
)

// AwaitMarkers returns once the transactions that a partition of __transaction_state has committed so far have all
// their markers. EndTxn does not wait for those. It fails unless this broker leads in leaderEpoch or a later one.
func (c *Coordinator) AwaitMarkers(ctx context.Context, partition, leaderEpoch int32) error {
	s, err := c.runtime.At(ctx, partition)
	if err != nil {
		return err
	} else if s.runtime.LeaderEpoch() < leaderEpoch {
		return kerr.NotCoordinator
	}
	var committing []chan struct{}
	err = s.runtime.Update(func(coordinator.Appender) error {
		for _, e := range s.entries {
			if e.State == state.PrepareCommit {
				committing = append(committing, e.completed)
			}
		}
		return nil
	})
	for _, completed := range committing {
		select {
		case <-completed:
		case <-s.runtime.Context().Done():
			return kerr.NotCoordinator
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}
