package api

import (
	"context"
	"errors"
	"time"
)

// sharedDeadline gives deadlines to a series of waits with a single timer. Nearly every wait for replicas ends
// long before its deadline, and a timer for each would be a twentieth of the cost of a small write.
type sharedDeadline struct {
	at     time.Time
	ctx    context.Context
	cancel context.CancelFunc
}

// wait runs await until it finishes or the deadline passes. It reuses the timer of an earlier wait, and if
// that fires too soon it runs await again. Every call must have the same parent, whose end frees the timer.
func (s *sharedDeadline) wait(parent context.Context, deadline time.Time, await func(context.Context) error) error {
	for {
		if s.ctx == nil || s.ctx.Err() != nil || deadline.Before(s.at) {
			s.set(parent, deadline)
		}
		if err := await(s.ctx); !errors.Is(err, context.DeadlineExceeded) || s.at.Equal(deadline) {
			return err
		}
	}
}

func (s *sharedDeadline) set(parent context.Context, at time.Time) {
	if s.cancel != nil {
		s.cancel()
	}
	s.at = at
	s.ctx, s.cancel = context.WithDeadline(parent, at)
}
