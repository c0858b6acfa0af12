package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/connlimit"
	"github.com/ikada-io/ikada/internal/inbuf"
	"github.com/ikada-io/ikada/internal/zerocopy"
)

// Options configure a Server. All but RefuseCertificate are required.
type Options struct {
	// Versions lists the APIs that are served. A request for any other closes its connection.
	Versions map[kmsg.Key]Versions
	// Open returns the Handler of a new connection, after any TLS handshake.
	Open func(Client) (Handler, error)
	// RefuseCertificate, unless nil, is told of each failed TLS handshake on a listener that asks clients for certificates.
	RefuseCertificate func(listener string, from *net.TCPAddr, cause error)
	// MaxRequestBytes bounds one request. Requests other than Produce have a smaller limit as well.
	MaxRequestBytes int
	// MaxQueuedBytes bounds the read buffers of all connections together. Zero or less is no limit.
	MaxQueuedBytes int64
	// MaxConnections gives the present limit on the connections of all listeners together.
	MaxConnections func() int
	// MaxConnectionsPerIP gives the number of them that one address may have.
	MaxConnectionsPerIP func(netip.Addr) int
	// MaxLoggingIn gives the number of them that may be in their TLS handshake or first login.
	MaxLoggingIn func() int
	Pacer        Pacer
	// Dropped is called for each connection that is refused or evicted, with one of the Limit constants.
	Dropped func(limit string)
	// LoginTimeout bounds the time for TLS and SASL together.
	LoginTimeout time.Duration
	// LoginMaxBytes bounds a request from a client that has not authenticated.
	LoginMaxBytes int
	// IdleTimeout closes a connection that neither sends nor reads. A negative value is no limit.
	IdleTimeout time.Duration
	Logger      *zap.Logger
}

// Server serves any number of listeners, under limits that they share.
type Server struct {
	options  Options
	routines sync.WaitGroup
	started  time.Time
	// open maps each *connection to the function that closes it.
	open sync.Map

	connections *connlimit.Limiter
	loggingIn   *connlimit.Limiter
	buffers     *inbuf.Budget       // the read buffers
	decoded     *semaphore.Weighted // the memory that large requests decode to
	copies      zerocopy.Budget     // the records that Fetch responses have copied into memory
	unsent      atomic.Int64        // the bytes of large responses that are being written
	// warnLimit keeps misbehaving clients from flooding the log.
	warnLimit *rate.Limiter
	// evictionWarnings is apart from it, so that a flood of silent connections hides no other warning.
	evictionWarnings rate.Sometimes

	// When accepting ends no more requests are read, and when answering ends no more are answered.
	accepting, answering         context.Context
	stopAccepting, stopAnswering context.CancelFunc
}

// NewServer returns a Server with no listeners.
func NewServer(options Options) *Server {
	if options.IdleTimeout < 0 {
		options.IdleTimeout = math.MaxInt64
	}
	if options.MaxQueuedBytes <= 0 {
		options.MaxQueuedBytes = math.MaxInt64
	}
	s := &Server{
		options:     options,
		started:     time.Now(),
		connections: connlimit.New(options.MaxConnections, options.MaxConnectionsPerIP),
		loggingIn:   connlimit.New(options.MaxLoggingIn, nil),
		buffers:     inbuf.NewBudget(options.MaxQueuedBytes),
		decoded:     semaphore.NewWeighted(maxDecodedBytes),
		warnLimit:   rate.NewLimiter(1, 50),
	}
	s.evictionWarnings.Interval = 10 * time.Second
	s.answering, s.stopAnswering = context.WithCancel(context.Background())
	s.accepting, s.stopAccepting = context.WithCancel(s.answering)
	return s
}

// Listener is a port for clients, from env.Network. Its connections may be of any type, but their
// addresses must be of type *net.TCPAddr.
type Listener struct {
	net.Listener
	Name string
	// TLS returns the current configuration, and is called for each connection. It is nil for plain text.
	TLS func() *tls.Config
}

// Serve accepts the listener's connections in the background. Shutdown closes the listener.
func (s *Server) Serve(listener Listener) {
	s.routines.Go(func() {
		<-s.accepting.Done()
		_ = listener.Close()
	})
	s.routines.Go(func() {
		for {
			conn, err := listener.Accept()
			switch {
			case err == nil:
				s.accept(listener, conn)
			case errors.Is(err, net.ErrClosed):
				return
			default: // Any other error is temporary.
				s.warn("could not accept a connection", zap.String("listener", listener.Name), zap.Error(err))
				time.Sleep(50 * time.Millisecond)
			}
		}
	})
}

// Shutdown stops reading requests, answers those in flight until ctx ends, and waits for every
// connection to close.
func (s *Server) Shutdown(ctx context.Context) {
	s.stopAccepting()
	defer context.AfterFunc(ctx, s.stopAnswering)()
	s.routines.Wait()
	s.stopAnswering()
}

// warn logs a warning, unless there have been too many lately.
func (s *Server) warn(message string, fields ...zap.Field) {
	if s.warnLimit.Allow() {
		s.options.Logger.Warn(message, fields...)
	}
}
