package storage

import (
	"context"

	"golang.org/x/time/rate"
)

// throttle is told of the bytes that one goroutine reads or writes, and waits as long as its rate
// limit requires. It fails once its context has ended.
type throttle func(bytes int) error

// throttleStep is how many bytes pass between two waits.
const throttleStep = 64 << 10

// newRateLimit returns a limit that several throttles may share. Zero is no limit.
func newRateLimit(bytesPerSecond float64) *rate.Limiter {
	if bytesPerSecond <= 0 {
		return rate.NewLimiter(rate.Inf, throttleStep)
	}
	return rate.NewLimiter(rate.Limit(bytesPerSecond), throttleStep)
}

func newThrottle(ctx context.Context, limit *rate.Limiter) throttle {
	uncharged := 0
	return func(bytes int) error {
		for uncharged += bytes; uncharged >= throttleStep; uncharged -= throttleStep {
			if err := limit.WaitN(ctx, throttleStep); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
}
