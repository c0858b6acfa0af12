package wire

import (
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/zerocopy"
)

const (
	// A reply with less than largeReply in memory touches nothing that is shared.
	largeReply = 1 << 20
	// While the larger ones together hold over maxUnsentBytes, each has unsentPatience to be read.
	maxUnsentBytes  = 64 << 20
	slowReadTimeout = time.Second
)

// transmit sends a reply. It gives up on a client that is slow to read while memory is short.
func (c *connection) transmit(reply *zerocopy.Message) error {
	size := int64(len(reply.Bytes))
	if size < largeReply {
		return reply.Send(c.stream)
	}
	c.server.unsent.Add(size)
	defer c.server.unsent.Add(-size)
	sent := make(chan error, 1)
	go func() { sent <- reply.Send(c.stream) }()
	for {
		select {
		case err := <-sent:
			return err
		case <-time.After(slowReadTimeout):
		}
		if c.server.unsent.Load() > max(size, maxUnsentBytes) {
			c.server.warn("closing a client's connection: it is slow to read a large reply, and too many are unsent",
				zap.Stringer("client", c.socket.RemoteAddr()), zap.Int64("bytes", size))
			_ = c.socket.Close()
			return <-sent
		}
	}
}
