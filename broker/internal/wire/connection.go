package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/inbuf"
	"github.com/ikada-io/ikada/internal/zerocopy"
)

// connection belongs to its reading goroutine, which also appends records and writes every
// reply that needs no wait.
type connection struct {
	server  *Server
	socket  *net.TCPConn
	stream  net.Conn // the socket, or TLS over it
	slot    *slot
	reader  *inbuf.Reader
	handler Handler
	request Request
	// releaseDecoded returns the request's share of the decoded bytes, if it has one.
	releaseDecoded func()

	received atomic.Int64
	// deadlineSet is when the idle deadline was last moved.
	deadlineSet time.Time
	disconnect  disconnectWatch
	// lastHadNoAcks means that the last Produce had acks=0.
	lastHadNoAcks bool

	authState AuthState
	// authDeadline is zero unless TLS or SASL is under way. A client is known once it has been admitted.
	authDeadline      time.Time
	everAuthenticated bool

	// Produce replies that wait go to a second goroutine, started with the first of them.
	waiting  chan queuedResponse
	inFlight atomic.Int32
	entries  atomic.Int32 // the topics and partitions of the requests in flight
	drained  chan struct{}
	writer   sync.WaitGroup
}

// minConnectionAge is how long a new connection is served even if the server is stopping. Some clients
// take one that closes right after the handshake for a demand to authenticate, and give up.
const minConnectionAge = 200 * time.Millisecond

func (s *Server) serve(listener Listener, socket *net.TCPConn, pass *slot) {
	c := &connection{server: s, socket: socket, stream: socket, slot: pass}
	if err := c.open(listener); err != nil {
		c.report(err)
		_ = socket.Close()
		return
	}
	answering, stopAnswering := context.WithCancel(s.answering)
	accepting, stopAccepting := context.WithCancel(answering)
	c.reader = s.buffers.NewReader(accepting, c.stream, func() {
		s.warn("closing a client's connection: its request has stalled, and others wait for its share of queued.max.request.bytes",
			zap.Stringer("client", socket.RemoteAddr()))
		stopAnswering()
	})
	settled := time.Now().Add(minConnectionAge)
	defer context.AfterFunc(s.accepting, func() { time.AfterFunc(time.Until(settled), stopAccepting) })()
	context.AfterFunc(answering, func() { _ = socket.Close() })
	context.AfterFunc(accepting, func() { _ = socket.CloseRead() })
	c.disconnect = disconnectWatch{socket: socket, report: stopAccepting}

	var err error
	for err == nil && accepting.Err() == nil {
		err = c.serveRequest(accepting, answering)
	}
	c.handler.WakeFollowers()
	err = c.explainTimeout(err)
	c.reader.Release()
	if !c.report(err) && s.accepting.Err() == nil {
		stopAnswering() // the client has gone, and nobody would read the replies
	}
	if c.waiting != nil {
		close(c.waiting)
		c.writer.Wait()
	}
	stopAnswering()
	stopAccepting()
	_ = socket.Close()
	c.handler.Close()
}

// report logs why a connection ends, if that is the client's fault.
func (c *connection) report(err error) (atFault bool) {
	if atFault = errors.Is(err, errMalformed); atFault {
		c.server.warn("closing a client's connection", zap.Stringer("client", c.socket.RemoteAddr()),
			zap.String("client_id", c.request.ClientID), zap.Error(err))
	}
	return atFault
}

func (c *connection) serveRequest(accepting, answering context.Context) error {
	if throttle := c.handler.TakeThrottle(); throttle > 0 {
		return c.waitOutThrottle(accepting, throttle)
	}
	if err := c.syncAuthState(); err != nil {
		return err
	}
	if !c.frameBuffered() {
		c.handler.WakeFollowers()
		c.extendDeadline()
	}
	c.request.Position = c.reader.Consumed()
	frame, err := c.readFrame()
	if err != nil {
		return err
	}
	c.request.Size = len(frame)
	c.received.Store(c.reader.Consumed() + int64(c.reader.Buffered()))
	if c.authState == AuthenticatingRaw {
		return c.handleRawToken(accepting, frame)
	}
	e, err := c.decode(accepting, frame)
	defer c.dropBody()
	switch {
	case errors.Is(err, errTooNew):
		c.drain()
		return c.send(e, UnsupportedApiVersions(c.server.options.Versions[kmsg.ApiVersions]))
	case err != nil:
		return err
	case c.request.Body.Key() == int16(kmsg.Produce):
		return c.produce(answering, e)
	default:
		return c.handle(accepting, e)
	}
}

func (c *connection) handle(ctx context.Context, e responseHeader) error {
	if c.request.Body.Key() == int16(kmsg.Fetch) {
		c.reader.Trim() // it may wait long, and has no field that points into the buffer
	}
	c.drain()
	reply := zerocopy.New()
	defer reply.Release()
	start := e.begin(reply)
	c.disconnect.start()
	err := c.handler.Handle(ctx, &c.request, reply)
	c.dropBody()
	c.reader.Trim() // the client may be slow to read
	if c.disconnect.stop() {
		c.deadlineSet = time.Time{}
		c.extendDeadline()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	endFrame(reply, start)
	return c.transmit(reply)
}

func (c *connection) send(e responseHeader, response kmsg.Response) error {
	reply := zerocopy.New()
	defer reply.Release()
	e.appendFrame(reply, response)
	return c.transmit(reply)
}

// extendDeadline moves the deadline only now and then, since that takes the runtime's timer lock.
func (c *connection) extendDeadline() {
	if !c.authDeadline.IsZero() {
		_ = c.socket.SetDeadline(c.authDeadline)
		return
	}
	idle := c.server.options.IdleTimeout
	if now := time.Now(); now.Sub(c.deadlineSet) > idle/16 {
		c.deadlineSet = now
		_ = c.socket.SetDeadline(now.Add(idle).Add(idle / 16))
	}
}
