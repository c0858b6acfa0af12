package replication

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// DeleteRecords raises the log start offset to offset, or to the high watermark for -1 (KIP-107). It
// waits until that is durable on every replica in the ISR, and returns the log start offset.
func (l *Leader) DeleteRecords(ctx context.Context, offset int64) (int64, error) {
	p := l.partition
	var finished bool // guarded by p.mu, as is failure
	var failure error
	offset, err := l.checkLogStart(offset)
	if err == nil {
		err = l.deleteFromStore(ctx, offset)
	}
	if err != nil {
		return -1, err
	}
	err = l.requestLogStart(offset, func(err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		finished, failure = true, err
		l.wakeWaiters()
		l.wakeFollowers(nil)
		p.notifyWatchers()
	})
	if err != nil {
		return -1, err
	}
	isBehind := func(broker int32) bool {
		i := l.followerIndex(broker)
		return broker != p.manager.self.Broker && (i < 0 || l.followers[i].logStartOffset < offset)
	}
	err = l.await(ctx, func() (bool, error) {
		if !finished || failure != nil {
			return finished, failure
		}
		return l.IsCurrent() && !slices.ContainsFunc(p.state.ISR, isBehind), nil
	})
	if err == nil {
		err = l.deleteFromStore(ctx, offset) // The topic may have become a tiered one meanwhile.
	}
	return l.LogStartOffset(), err
}

// requestLogStart has storage delete the records below offset in the background, and then call done.
func (l *Leader) requestLogStart(offset int64, done func(error)) error {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	if !l.IsCurrent() {
		return kerr.NotLeaderForPartition
	}
	return l.partition.log.DeleteBeforeAsync(offset, done)
}

// checkLogStart checks a request to delete records, and returns the offset that the log will start at.
func (l *Leader) checkLogStart(offset int64) (int64, error) {
	p := l.partition
	switch highWatermark := l.highWatermark.Load(); {
	case !l.IsCurrent():
		return 0, kerr.NotLeaderForPartition
	case l.Mirror().ReadOnly():
		return 0, l.CheckWritable()
	case p.settings.Load().Compact && !p.settings.Load().Delete:
		return 0, kerr.PolicyViolation
	case offset == -1:
		offset = highWatermark
	case offset < 0 || offset > highWatermark:
		return 0, kerr.OffsetOutOfRange
	}
	return offset, nil
}
