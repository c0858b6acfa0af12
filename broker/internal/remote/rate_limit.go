package remote

import (
	"context"
	"math"

	"golang.org/x/time/rate"
)

// newLimiter returns a limit of bytes per second, or nil for the largest value, which is none.
func newLimiter(perSecond int64) *rate.Limiter {
	if perSecond == math.MaxInt64 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(perSecond), chunkBytes)
}

// waitFor waits until a limiter, which may be nil, lets so many bytes pass.
func waitFor(ctx context.Context, limiter *rate.Limiter, bytes int64) (err error) {
	for ; limiter != nil && bytes > 0 && err == nil; bytes -= chunkBytes {
		err = limiter.WaitN(ctx, int(min(bytes, chunkBytes)))
	}
	return err
}
