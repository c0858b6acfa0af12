package storage

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// maxRateStep is how long one grant of an adjustableRate takes at most to earn.
const maxRateStep = 100 * time.Millisecond

// adjustableRate is a limit on bytes per second that several goroutines share. It grants bytes in
// small steps, so that a change takes effect soon even if the old limit was very low.
type adjustableRate struct {
	limiter *rate.Limiter
	// isSet is closed by markSet, at the first call of set.
	isSet   chan struct{}
	markSet func()
}

func newAdjustableRate() adjustableRate {
	isSet := make(chan struct{})
	return adjustableRate{rate.NewLimiter(1, 1), isSet, sync.OnceFunc(func() { close(isSet) })}
}

func (r *adjustableRate) set(bytesPerSecond int64) {
	limit := rate.Limit(min(max(bytesPerSecond, 1), 1<<50))
	if limit != r.limiter.Limit() {
		r.limiter.SetLimit(limit)
		r.limiter.SetBurst(int(min(max(float64(limit)*maxRateStep.Seconds(), 1), copyChunkBytes)))
	}
	r.markSet()
}

func (r *adjustableRate) get() int64 { return int64(r.limiter.Limit()) }

func (r *adjustableRate) awaitSet(ctx context.Context) error {
	select {
	case <-r.isSet:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take waits until some of the wanted bytes are granted, and returns how many.
func (r *adjustableRate) take(ctx context.Context, wanted int64) (int64, error) {
	for ctx.Err() == nil {
		// WaitN also fails if the burst has been lowered since it was read.
		if granted := min(wanted, int64(r.limiter.Burst())); r.limiter.WaitN(ctx, int(granted)) == nil {
			return granted, nil
		}
	}
	return 0, ctx.Err()
}
