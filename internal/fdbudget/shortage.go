package fdbudget

import (
	"context"
	"errors"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
)

// maxPause is the longest time between two attempts during a shortage.
const maxPause = 100 * time.Millisecond

// IsShortage reports whether err says that the process or the system has no descriptor left.
func IsShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// OnShortage sets the function that closes the files which the broker keeps open but is not using. A
// shortage in any broker of the process calls it, so it must not wait for a lock.
func (a *Account) OnShortage(closeFiles func()) { a.closeFiles.Store(&closeFiles) }

// StopWaitingIn makes operations fail that still find no descriptor after the given time, so that a
// shortage cannot keep a broker from stopping.
func (a *Account) StopWaitingIn(patience time.Duration) {
	a.deadline.Store(new(time.Now().Add(patience)))
}

// waitOut repeats an operation while it fails for want of a descriptor, until ctx ends. The operation
// must be safe to repeat after such a failure.
func waitOut[T any](ctx context.Context, a *Account, operation func() (T, error)) (T, error) {
	result, err := operation()
	if !IsShortage(err) {
		return result, err
	}
	for backoff := (notify.Backoff{Limit: maxPause}); ; {
		a.budget.closeIdleFiles()
		if result, err = operation(); !IsShortage(err) {
			return result, err
		}
		a.warnings.Do(func() {
			a.options.Logger.Warn("waiting for a free file descriptor; raise the limit on open files, or look for what else is using them up",
				zap.Int("limit", a.options.Limit), zap.Error(err))
		})
		if deadline := a.deadline.Load(); deadline != nil && time.Now().After(*deadline) || !backoff.Wait(ctx, nil) {
			return result, err
		}
	}
}

// retry is waitOut for an operation that has no context and no result.
func (a *Account) retry(operation func() error) error {
	_, err := waitOut(context.Background(), a, func() (struct{}, error) { return struct{}{}, operation() })
	return err
}

func (b *Budget) closeIdleFiles() {
	b.mu.Lock()
	accounts := b.accounts // The slice is replaced, never changed.
	b.mu.Unlock()
	for _, a := range accounts {
		if closeFiles := a.closeFiles.Load(); closeFiles != nil {
			(*closeFiles)()
		}
	}
}
