package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/connlimit"
	"github.com/ikada-io/ikada/internal/inbuf"
	"github.com/ikada-io/ikada/internal/notify"
)

// connection is one client's connection. It belongs to its reading goroutine, which also runs the
// requests and writes every response except the queued ones to Produce.
type connection struct {
	server  *Server
	socket  socket
	stream  net.Conn // the socket, or TLS over it
	slot    *connlimit.Slot
	reader  *inbuf.Reader
	handler Handler
	request Request
	// releaseDecoded returns the memory that was reserved for the decoded request. It is nil if none was.
	releaseDecoded func()

	// received counts the bytes read so far, for Client.Received.
	received atomic.Int64
	// deadlineSet is when the idle deadline was last moved.
	deadlineSet time.Time
	// onProgress is extendDeadline, for a request or a response that is slow to cross the network.
	onProgress func()
	disconnect disconnectWatch
	// reading, writing and recheck are for Server.CloseStuck.
	reading, writing busyTime
	recheck          chan struct{}
	// throttle is how long to wait before the next request is read.
	throttle time.Duration
	// lastHadNoAcks means that the last Produce request had acks=0.
	lastHadNoAcks bool

	authState AuthState
	// authDeadline is when TLS and SASL must be complete. It is zero unless they are under way.
	authDeadline time.Time
	// keepsSlot means that the connection is no longer evictable, even while it authenticates again.
	keepsSlot bool
	// loginSlot is nil unless the connection counts among those that are logging in.
	loginSlot *connlimit.Slot

	// queue takes Produce responses to the writer, a goroutine that starts with the first of them.
	queue    chan produceResponse
	inFlight atomic.Int32  // the responses that have been queued and not yet written
	entries  atomic.Int32  // the topics and partitions in those responses
	drained  chan struct{} // signalled when inFlight falls to zero
	writer   sync.WaitGroup
}

// minConnectionAge is how long a new connection is served even if the server is stopping. Some clients
// take a close right after the handshake to mean that they must authenticate, and give up for good.
const minConnectionAge = 200 * time.Millisecond

// serve runs a connection until it is closed. Like the Server, the connection has two contexts:
// accepting ends when no more requests are to be read, and answering when no more are to be answered.
func (s *Server) serve(listener Listener, socket socket, slot *connlimit.Slot) {
	c := &connection{server: s, socket: socket, stream: socket, slot: slot, recheck: make(chan struct{}, 1)}
	defer c.releaseLoginSlot()
	if err := c.open(listener); err != nil {
		c.logIfClientError(err)
		_ = socket.Close()
		return
	}
	answering, stopAnswering := context.WithCancel(s.answering)
	accepting, stopAccepting := context.WithCancel(notify.WithParker(answering, c))
	c.reader = s.buffers.NewReader(accepting, c.stream, func() {
		s.warn("closing a client's connection: its request has stalled, and others wait for its share of queued.max.request.bytes",
			zap.Stringer("client", socket.RemoteAddr()))
		stopAnswering()
	})
	c.onProgress = c.extendDeadline
	c.reader.OnProgress(c.onProgress)
	s.open.Store(c, func() { stopAnswering() })
	defer s.open.Delete(c)
	oldEnough := time.Now().Add(minConnectionAge)
	defer context.AfterFunc(s.accepting, func() { time.AfterFunc(time.Until(oldEnough), stopAccepting) })()
	context.AfterFunc(answering, func() { _ = socket.Close() })
	context.AfterFunc(accepting, func() { _ = socket.CloseRead() })
	c.disconnect = disconnectWatch{socket: socket, onDisconnect: stopAccepting}

	var err error
	for err == nil && accepting.Err() == nil {
		err = c.serveRequest(accepting, answering)
	}
	err = c.explainTimeout(err)
	c.reader.Release()
	if !c.logIfClientError(err) && s.accepting.Err() == nil {
		stopAnswering() // The client has gone, and nobody would read the queued responses.
	}
	if c.queue != nil {
		close(c.queue)
		c.writer.Wait()
	}
	stopAnswering()
	stopAccepting()
	_ = socket.Close()
	c.handler.Close()
}

// logIfClientError logs why the connection ends if the client broke a rule, and reports whether it did.
func (c *connection) logIfClientError(err error) bool {
	if !errors.Is(err, errMalformed) {
		return false
	}
	c.server.warn("closing a client's connection", zap.Stringer("client", c.socket.RemoteAddr()),
		zap.String("client_id", c.request.ClientID), zap.Error(err))
	return true
}

// serveRequest reads and runs the next request. An error closes the connection.
func (c *connection) serveRequest(accepting, answering context.Context) error {
	if c.throttled() {
		return c.waitOutThrottle(accepting)
	}
	if err := c.syncAuthState(); err != nil {
		return err
	}
	if !c.frameBuffered() {
		c.extendDeadline()
	}
	c.request.Position = c.reader.Consumed()
	frame, err := c.readFrame()
	if err != nil {
		return err
	}
	c.received.Store(c.reader.Consumed() + int64(c.reader.Buffered()))
	switch c.authState {
	case AuthenticatingRaw:
		return c.handleRawToken(accepting, frame)
	case Authenticated:
		c.keepSlot()
	}
	header, err := c.decode(accepting, frame)
	defer c.dropBody()
	c.reading.begin(c.server)
	defer c.reading.end()
	switch {
	case errors.Is(err, errTooNew):
		c.drain()
		return c.send(header, UnsupportedAPIVersions(c.server.options.Versions[kmsg.ApiVersions]))
	case err != nil:
		return err
	case c.request.Body.Key() == int16(kmsg.Produce):
		return c.produce(accepting, answering, header)
	default:
		return c.handle(accepting, header)
	}
}

// handle runs any request but Produce, once all earlier requests have been answered.
func (c *connection) handle(ctx context.Context, header responseHeader) error {
	if c.request.Body.Key() == int16(kmsg.Fetch) {
		c.reader.Trim() // A Fetch may wait for long, and has no field that points into the buffer.
	}
	c.drain()
	reply := c.server.copies.NewMessage()
	defer reply.Release()
	start := header.begin(reply)
	c.disconnect.start()
	err := c.handler.Handle(ctx, &c.request, reply)
	c.dropBody()
	c.reader.Trim() // The client may be slow to read the response.
	if c.disconnect.stop() {
		c.resetDeadline()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	endFrame(reply, start)
	reply.OnProgress = c.onProgress
	return c.transmit(reply)
}

// throttled reports whether the client has exceeded a quota, and must wait before its next request.
func (c *connection) throttled() bool {
	if c.throttle <= 0 {
		c.throttle = c.handler.TakeThrottle()
	}
	return c.throttle > 0
}

// waitOutThrottle reads nothing for the throttle time, which enforces a quota on clients that ignore
// the time in the response (KIP-219). Queued responses are still written meanwhile.
func (c *connection) waitOutThrottle(ctx context.Context) error {
	throttle, idle := c.throttle, c.server.options.IdleTimeout
	c.throttle = 0
	c.reader.StopReadingAhead()
	c.resetDeadline()
	// An acks=0 producer may disconnect while its last records are unread, and those must not be lost.
	if !c.lastHadNoAcks {
		c.disconnect.start()
	}
	// Unread requests hide a disconnect, so the idle timeout has to end a very long wait.
	slept := notify.Sleep(ctx, min(throttle, idle), nil)
	if !c.lastHadNoAcks {
		c.disconnect.stop()
	}
	c.resetDeadline()
	switch {
	case !slept:
		return ctx.Err()
	case throttle > idle:
		return os.ErrDeadlineExceeded
	}
	return nil
}

// extendDeadline keeps the socket's deadline at least the idle timeout ahead, except during
// authentication. It moves the deadline only now and then, since that takes the runtime's timer lock.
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

// resetDeadline is extendDeadline for when the socket's deadline may have been overwritten.
func (c *connection) resetDeadline() {
	c.deadlineSet = time.Time{}
	c.extendDeadline()
}
