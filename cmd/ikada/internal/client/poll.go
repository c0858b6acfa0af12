package client

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/operations"
)

const (
	// LongestPause is the most time between two looks at work that a command waits for.
	LongestPause = 500 * time.Millisecond
	// progressInterval is the least time between two lines of progress.
	progressInterval = 2 * time.Second
)

// Poll repeats step until it is done or fails, and writes the progress that it returns to standard error. Each
// step has its own timeout, and the whole lasts until a signal.
func Poll(cmd *cobra.Command, timeout time.Duration, interrupted string, step func(context.Context) (progress string, done bool, err error)) error {
	ctx, release := UntilSignal(cmd.Context())
	defer release()
	shown, shownAt := "", time.Now().Add(LongestPause-progressInterval)
	for pause := (notify.Backoff{Limit: LongestPause}); pause.Wait(ctx, nil); {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		progress, done, err := step(bounded)
		if cancel(); done && err == nil || err != nil && ctx.Err() == nil {
			return err
		}
		if progress != shown && time.Since(shownAt) >= progressInterval && ctx.Err() == nil {
			shown, shownAt = progress, time.Now()
			fmt.Fprintln(cmd.ErrOrStderr(), output.Escape(progress))
		}
	}
	return fmt.Errorf("interrupted; %s", interrupted)
}

// Repeater gives an operation Poll.
func Repeater(cmd *cobra.Command) operations.Repeater {
	return func(timeout time.Duration, interrupted string, step operations.Step) error {
		return Poll(cmd, timeout, interrupted, step)
	}
}
