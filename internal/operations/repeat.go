package operations

import (
	"context"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// Step is one attempt at something that takes many. Unless it is done, it says how far things have got.
type Step = func(context.Context) (progress string, done bool, err error)

// Repeater repeats a step until it is done or fails, and gives each attempt the timeout. interrupted says what
// holds if it is stopped before that. A command's Repeater shows the progress, and ends at a signal.
type Repeater func(timeout time.Duration, interrupted string, step Step) error

// RepeatWithin returns a Repeater that shows nothing, and ends with ctx.
func RepeatWithin(ctx context.Context) Repeater {
	return func(timeout time.Duration, interrupted string, step Step) error {
		for pause := (notify.Backoff{Limit: 500 * time.Millisecond}); pause.Wait(ctx, nil); {
			bounded, cancel := context.WithTimeout(ctx, timeout)
			_, done, err := step(bounded)
			if cancel(); done && err == nil || err != nil && ctx.Err() == nil {
				return err
			}
		}
		return fmt.Errorf("%w; %s", ctx.Err(), interrupted)
	}
}

// Await makes one request through a Repeater.
func Await[Reply any](repeat Repeater, timeout time.Duration, interrupted string, request func(context.Context) (Reply, error)) (reply Reply, err error) {
	err = repeat(timeout, interrupted, func(ctx context.Context) (_ string, _ bool, err error) {
		reply, err = request(ctx)
		return "", true, err
	})
	return reply, err
}
