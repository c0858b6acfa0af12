package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/zerocopy"
)

// testServer is a Server on an in-memory listener, for use inside a synctest bubble.
type testServer struct {
	*Server
	t        *testing.T
	incoming chan net.Conn
	closed   chan struct{}
	handlers chan *fakeHandler
}

// inBubble runs a test against a new server, whose options may be adjusted first.
func inBubble(t *testing.T, adjust func(*Options), test func(*testing.T, *testServer)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &testServer{t: t, incoming: make(chan net.Conn), closed: make(chan struct{}), handlers: make(chan *fakeHandler, 1)}
		options := Options{
			Versions:        map[kmsg.Key]Versions{kmsg.Produce: {3, 3}, kmsg.Metadata: {0, 0}, kmsg.SASLHandshake: {1, 1}},
			Open:            func(Client) (Handler, error) { return <-s.handlers, nil },
			MaxRequestBytes: 1 << 20, MaxConnections: func() int { return 10 }, MaxConnectionsPerIP: func(netip.Addr) int { return 10 },
			LoginTimeout: time.Minute, LoginMaxBytes: 1000, IdleTimeout: time.Hour, Logger: zap.NewNop(),
			MaxLoggingIn: func() int { return 10 }, Pacer: fakePacer{}, Dropped: func(string) {},
		}
		if adjust != nil {
			adjust(&options)
		}
		s.Server = NewServer(options)
		s.Serve(Listener{Listener: s})
		defer s.Shutdown(Expired)
		test(t, s)
	})
}

func (s *testServer) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *testServer) Addr() net.Addr { return new(net.TCPAddr) }

func (s *testServer) Close() error {
	close(s.closed)
	return nil
}

// addressedConn gives a pipe the kind of address that env.Network promises.
type addressedConn struct {
	net.Conn
	ip string
}

func (c addressedConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.ip)} }

// testClient is the client's end of a connection, along with the handler at the other end.
type testClient struct {
	net.Conn
	*fakeHandler
	t *testing.T
}

func (s *testServer) connect(ip string, state AuthState) testClient {
	client, server := net.Pipe()
	handler := &fakeHandler{t: s.t, state: state, replicated: make(chan struct{}, 1000)}
	s.handlers <- handler
	s.incoming <- addressedConn{server, ip}
	synctest.Wait()
	select {
	case <-s.handlers: // The connection was refused.
	default:
	}
	return testClient{client, handler, s.t}
}

// send writes frames in one piece, and returns once the server can do no more.
func (c testClient) send(frames ...[]byte) {
	go c.Write(slices.Concat(frames...)) //nolint:errcheck // the server may close before it has read them all
	synctest.Wait()
}

// expectResponses reads one response for each correlation ID, in that order.
func (c testClient) expectResponses(ids ...int32) {
	for _, id := range ids {
		var head struct{ Size, ID int32 }
		require.NoError(c.t, binary.Read(c, binary.BigEndian, &head))
		require.Equal(c.t, id, head.ID)
		_, err := io.CopyN(io.Discard, c, int64(head.Size-4))
		require.NoError(c.t, err)
	}
	synctest.Wait()
}

// isOpen reports whether the server has neither closed the connection nor sent anything.
func (c testClient) isOpen() bool {
	_ = c.SetReadDeadline(time.Now().Add(time.Millisecond))
	defer c.SetReadDeadline(time.Time{}) //nolint:errcheck // fails only if the pipe is closed
	n, err := c.Read(make([]byte, 1))
	require.Zero(c.t, n)
	return !errors.Is(err, io.EOF)
}

func frameOf(id int32, request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, id)
}

func metadataFrame(id int32) []byte { return frameOf(id, new(kmsg.MetadataRequest)) }

// These are the topics for which fakeHandler does something special.
const (
	plain     = "plain"
	slow      = "slow"      // has to wait before it is appended
	overQuota = "overQuota" // throttles the connection
	failing   = "failing"   // closes the connection
)

func produceFrame(id int32, acks int16, topic string, partitions int) []byte {
	return frameOf(id, &kmsg.ProduceRequest{
		Version: 3, Acks: acks, TimeoutMillis: id,
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: make([]kmsg.ProduceRequestTopicPartition, partitions)}},
	})
}

// fakeHandler records its calls. It knows a Produce request by its timeout, which is its correlation ID.
type fakeHandler struct {
	t *testing.T
	// replicated takes a token for each acks=all request that may be answered.
	replicated chan struct{}

	mu       sync.Mutex
	events   []string
	unwoken  int // the appends since the last WakeFollowers
	state    AuthState
	throttle time.Duration
	// longPoll makes Handle wait until its context ends.
	longPoll bool
	// parks makes Handle park until it is asked to look again.
	parks bool
	// replyBytes is the size of the body that Handle answers with.
	replyBytes int
}

func (h *fakeHandler) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

func (h *fakeHandler) record(event string) { h.locked(func() { h.events = append(h.events, event) }) }

func (h *fakeHandler) takeEvents() (events []string) {
	h.locked(func() { events, h.events = h.events, nil })
	return events
}

func (h *fakeHandler) owesWakeUp() (owes bool) {
	h.locked(func() { owes = h.unwoken > 0 })
	return owes
}

func (h *fakeHandler) Handle(ctx context.Context, request *Request, reply *zerocopy.Message) error {
	h.record("handle")
	var longPoll, parks bool
	h.locked(func() {
		parks = h.parks
		reply.Bytes = append(reply.Bytes, make([]byte, h.replyBytes)...)
		if longPoll = h.longPoll; request.Body.Key() == int16(kmsg.SASLHandshake) {
			h.state = map[AuthState]AuthState{Authenticating: Authenticated, Authenticated: Authenticating}[h.state]
		}
	})
	if parks {
		<-notify.ParkerOf(ctx).Park()
		notify.ParkerOf(ctx).Unpark()
	}
	if longPoll {
		<-ctx.Done()
		h.record("cancelled")
	}
	return nil
}

func (h *fakeHandler) Produce(ctx context.Context, request *Request) (PendingProduce, error) {
	assert.False(h.t, h.owesWakeUp(), "a call that may wait was made in the middle of a burst")
	if request.Body.(*kmsg.ProduceRequest).Topics[0].Topic == slow {
		select {
		case <-ctx.Done():
		case <-time.After(time.Minute):
		}
	}
	return h.append(request)
}

func (h *fakeHandler) TryProduce(request *Request) (PendingProduce, error) {
	if request.Body.(*kmsg.ProduceRequest).Topics[0].Topic == slow {
		return nil, ErrWouldWait
	}
	return h.append(request)
}

func (h *fakeHandler) append(request *Request) (PendingProduce, error) {
	body := request.Body.(*kmsg.ProduceRequest)
	h.record(fmt.Sprint("append ", body.TimeoutMillis, " at ", request.Position))
	h.locked(func() {
		if h.unwoken++; body.Topics[0].Topic == overQuota {
			h.throttle = time.Minute
		}
	})
	switch {
	case body.Topics[0].Topic == failing:
		return nil, errors.New("the write failed")
	case body.Acks == 0:
		return nil, nil
	case body.Acks == 1:
		return fakePending{}, nil
	}
	return fakePending{h.replicated}, nil
}

func (h *fakeHandler) WakeFollowers() {
	h.record("wake")
	h.locked(func() { h.unwoken = 0 })
}

func (h *fakeHandler) TakeThrottle() (throttle time.Duration) {
	h.locked(func() { throttle, h.throttle = h.throttle, 0 })
	return throttle
}

func (h *fakeHandler) AuthState() (state AuthState) {
	h.locked(func() { state = h.state })
	return state
}

func (h *fakeHandler) SASLToken(context.Context, []byte) ([]byte, error) { return nil, nil }
func (h *fakeHandler) Close()                                            { h.record("close") }

// fakePending waits for a token, unless it has no channel.
type fakePending struct{ replicated chan struct{} }

func (p fakePending) Ready() bool { return p.replicated == nil || len(p.replicated) > 0 }

func (p fakePending) Response(ctx context.Context) kmsg.Response {
	if p.replicated != nil {
		select {
		case <-p.replicated:
		case <-ctx.Done():
		}
	}
	return &kmsg.ProduceResponse{Version: 3}
}
