package objectstore

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errStalled = errors.New("the store has made no progress")

// watchdog ends a context when a transfer has made no progress for a while.
type watchdog struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

func newWatchdog(ctx context.Context, timeout time.Duration) *watchdog {
	w := &watchdog{timeout: timeout}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(timeout, func() { w.cancel(fmt.Errorf("%w for %v", errStalled, timeout)) })
	return w
}

// progress starts the timeout again.
func (w *watchdog) progress() {
	if w.ctx.Err() == nil {
		w.timer.Reset(w.timeout)
	}
}

// pause suspends the timeout until the next progress, for a wait that is not the store's fault.
func (w *watchdog) pause() { w.timer.Stop() }

func (w *watchdog) stop() {
	w.cancel(nil)
	w.timer.Stop()
}
