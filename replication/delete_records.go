package replication

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// DeleteRecords raises the log start to offset, or to the high watermark for -1, and waits until
// the followers in sync have done the same. It returns the log start.
func (l *Leader) DeleteRecords(ctx context.Context, offset int64) (int64, error) {
	var burst AppendBurst
	offset, err := l.raiseStart(offset, &burst)
	if err != nil {
		return -1, err
	}
	burst.Flush()
	r := l.partition
	return r.log.LogStartOffset(), l.await(ctx, func() (bool, error) {
		return l.IsCurrent() && !slices.ContainsFunc(r.state.ISR, func(broker int32) bool {
			f := l.followerOf(broker)
			return broker != r.manager.self.Broker && (f == nil || f.logStart < offset)
		}), nil
	})
}

func (l *Leader) raiseStart(offset int64, burst *AppendBurst) (int64, error) {
	r := l.partition
	r.mu.Lock()
	defer r.mu.Unlock()
	committed := l.highWatermark.Load()
	switch {
	case !l.IsCurrent():
		return 0, kerr.NotLeaderForPartition
	case !r.settings.Load().Delete:
		return 0, kerr.PolicyViolation
	case offset == -1:
		offset = committed
	case offset < 0 || offset > committed:
		return 0, kerr.OffsetOutOfRange
	}
	err := r.log.DeleteBefore(offset)
	l.notifyFollowers(burst)
	l.notifyConsumers()
	return offset, err
}
