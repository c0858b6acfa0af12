package wire

import (
	"context"
	"os"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// sitOut reads nothing while the client is past its quota. Replies that are due still leave.
func (c *connection) sitOut(ctx context.Context, mute time.Duration) error {
	c.session.Pause()
	c.reader.StopReadingAhead()
	// Requests that are already sent hide a hang-up, so only this ends a very long wait.
	idle := c.server.options.IdleTimeout
	c.deadlineSet = time.Time{}
	c.extendDeadline()
	// A client that awaits no answers may hang up with records still to be read.
	if !c.unanswered {
		c.hangUp.start()
	}
	slept := notify.Sleep(ctx, min(mute, idle), nil)
	if !c.unanswered {
		c.hangUp.stop()
	}
	c.deadlineSet = time.Time{}
	c.extendDeadline()
	switch {
	case !slept:
		return ctx.Err()
	case mute > idle:
		return os.ErrDeadlineExceeded
	}
	return nil
}
