package peer

import (
	"context"
	"net"
	"sync"

	"github.com/ikada-io/ikada/internal/ids"
)

// Channel presents one stream as a listener and a dialer, for libraries that have their own protocol,
// namely Raft and memberlist. Closing it closes every connection that it made or accepted.
type Channel struct {
	port     *Port
	stream   Stream
	accepted chan net.Conn
	ctx      context.Context
	cancel   context.CancelFunc
}

// Channel returns a Channel that handles the stream. It must be called before Open.
func (p *Port) Channel(stream Stream) *Channel {
	c := &Channel{port: p, stream: stream, accepted: make(chan net.Conn)}
	c.ctx, c.cancel = context.WithCancel(p.ctx)
	p.Handle(stream, c.serve)
	return c
}

// serve passes an inbound connection to the library. It returns only when the library has closed
// the connection, so that Port.Close also waits for the library's goroutine.
func (c *Channel) serve(_ context.Context, conn net.Conn, _ Identity) {
	wrapped := c.wrap(conn)
	select {
	case c.accepted <- wrapped:
		<-wrapped.closed
	case <-c.ctx.Done():
	}
}

// Accepted delivers the inbound connections.
func (c *Channel) Accepted() <-chan net.Conn { return c.accepted }

// Accept implements net.Listener.
func (c *Channel) Accept() (net.Conn, error) {
	select {
	case conn := <-c.accepted:
		return conn, nil
	case <-c.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Addr implements net.Listener.
func (c *Channel) Addr() net.Addr { return c.port.ListenAddr() }

// Close implements net.Listener.
func (c *Channel) Close() error {
	c.cancel()
	return nil
}

// Dial opens the stream to a node.
func (c *Channel) Dial(ctx context.Context, node ids.NodeID) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	conn, err := c.port.Dial(ctx, node, c.stream)
	if err != nil {
		return nil, err
	}
	return c.wrap(conn), nil
}

func (c *Channel) wrap(conn net.Conn) *channelConn {
	return &channelConn{Conn: conn, release: CloseOnDone(c.ctx, conn), closed: make(chan struct{})}
}

// channelConn is a connection that is closed with its Channel, and that signals when the library closes it.
type channelConn struct {
	net.Conn
	release func()
	once    sync.Once
	closed  chan struct{}
}

func (c *channelConn) Close() error {
	c.once.Do(func() {
		c.release()
		close(c.closed)
	})
	return nil
}
