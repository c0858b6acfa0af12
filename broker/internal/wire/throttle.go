package wire

import (
	"context"
	"os"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// waitOutThrottle reads nothing while the client is past its quota. Replies that are due still leave.
func (c *connection) waitOutThrottle(ctx context.Context, throttle time.Duration) error {
	c.handler.WakeFollowers()
	c.reader.StopReadingAhead()
	// Requests that are already sent hide a hang-up, so only this ends a very long wait.
	idle := c.server.options.IdleTimeout
	c.deadlineSet = time.Time{}
	c.extendDeadline()
	// A client that awaits no answers may hang up with records still to be read.
	if !c.lastHadNoAcks {
		c.disconnect.start()
	}
	slept := notify.Sleep(ctx, min(throttle, idle), nil)
	if !c.lastHadNoAcks {
		c.disconnect.stop()
	}
	c.deadlineSet = time.Time{}
	c.extendDeadline()
	switch {
	case !slept:
		return ctx.Err()
	case throttle > idle:
		return os.ErrDeadlineExceeded
	}
	return nil
}
