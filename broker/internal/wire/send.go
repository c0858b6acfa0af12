package wire

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/zerocopy"
)

const (
	// largeReply is the size in memory from which a response counts towards maxUnsentBytes.
	largeReply = 1 << 20
	// While the large responses together exceed maxUnsentBytes, a client has slowReadTimeout to read its own.
	maxUnsentBytes  = 64 << 20
	slowReadTimeout = time.Second
)

// send encodes a response and writes it.
func (c *connection) send(header responseHeader, response kmsg.Response) error {
	reply := zerocopy.New()
	defer reply.Release()
	header.appendFrame(reply, response)
	return c.transmit(reply)
}

// transmit writes a message. It closes the connection of a client that is slow to read while memory is short.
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
