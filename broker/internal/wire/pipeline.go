package wire

import (
	"context"
	"fmt"

	"github.com/ikada-io/ikada/internal/splice"
)

// maxInFlight is how many produce requests of one connection may await their replicas. Beyond
// it the connection is not read, which slows the producer down.
const maxInFlight = 64

type waitingReply struct {
	envelope
	Pending
}

func (c *connection) produce(ctx context.Context, e envelope) error {
	pending, err := c.session.Produce(ctx, &c.request)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errMalformed, err)
	case pending == nil:
		return nil
	case c.inFlight.Load() == 0 && pending.Ready() && !c.frameBuffered():
		c.session.Pause()
		return c.send(e, pending.Response(ctx))
	}
	if c.waiting == nil {
		c.waiting, c.drained = make(chan waitingReply, maxInFlight), make(chan struct{}, 1)
		c.writer.Go(func() { c.writeReplies(ctx) })
	}
	if c.inFlight.Add(1) > maxInFlight {
		c.session.Pause()
	}
	c.waiting <- waitingReply{e, pending}
	return nil
}

// drain returns once every produce request has been answered.
func (c *connection) drain() {
	c.session.Pause()
	for c.inFlight.Load() > 0 {
		<-c.drained
	}
}

// writeReplies sends replies that become ready together in one write.
func (c *connection) writeReplies(ctx context.Context) {
	var message *splice.Message
	var held int32
	flush := func() {
		if message.Send(c.socket) != nil {
			_ = c.socket.Close()
		}
		message.Release()
		if c.inFlight.Add(-held) == 0 {
			select {
			case c.drained <- struct{}{}:
			default:
			}
		}
		message, held = nil, 0
	}
	for reply := range c.waiting {
		if held > 0 && !reply.Ready() {
			flush()
		}
		response := reply.Response(ctx)
		if message == nil {
			message = splice.New()
		}
		reply.appendFrame(message, response)
		if held++; len(c.waiting) == 0 || held == maxInFlight {
			flush()
		}
	}
}
