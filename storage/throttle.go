package storage

import (
	"context"

	"golang.org/x/time/rate"
)

// throttle accounts for bytes moved, and waits as their rate requires. It fails once its context
// ends, and serves one goroutine.
type throttle func(bytes int) error

// throttleStep is how many bytes pass between waits.
const throttleStep = 64 << 10

// newThrottle takes 0 for no bound.
func newThrottle(ctx context.Context, bytesPerSecond float64) throttle {
	limit := rate.Inf
	if bytesPerSecond > 0 {
		limit = rate.Limit(bytesPerSecond)
	}
	limiter, owed := rate.NewLimiter(limit, throttleStep), 0
	return func(bytes int) error {
		for owed += bytes; owed >= throttleStep; owed -= throttleStep {
			if err := limiter.WaitN(ctx, throttleStep); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
}
