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
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/inbuf"
)

// Options are all required.
type Options struct {
	Versions map[kmsg.Key]Versions
	Open     func(Client) (Handler, error)
	// MaxRequestBytes bounds a frame. Requests other than Produce have a lower bound too.
	MaxRequestBytes int
	// MaxQueuedBytes bounds the buffers of all connections' requests. If not positive, nothing does.
	MaxQueuedBytes int64
	// MaxConnections is over all listeners. The limit on open files may lower it.
	MaxConnections int
	// MaxConnectionsPerIP gives the part of them that one address may have.
	MaxConnectionsPerIP func(netip.Addr) int
	// LoginTimeout bounds TLS and SASL together, and LoginMaxBytes a frame meanwhile.
	LoginTimeout  time.Duration
	LoginMaxBytes int
	// IdleTimeout closes a connection that neither sends nor reads. If negative, none does.
	IdleTimeout time.Duration
	Logger      *zap.Logger
}

// Server serves any number of listeners.
type Server struct {
	options  Options
	routines sync.WaitGroup
	quotas   connectionQuotas
	buffers  *inbuf.Budget
	decoded  *semaphore.Weighted
	unsent   atomic.Int64 // the bytes of large replies
	// warnLimit keeps misbehaving clients from flooding the log.
	warnLimit *rate.Limiter

	// When accepting ends no more requests are read; when answering ends, none is answered.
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
	// A log that cannot open its next file stops the broker, so clients never get the last descriptors.
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		options.MaxConnections = int(min(uint64(options.MaxConnections), files.Cur/2))
	}
	s := &Server{options: options, buffers: inbuf.NewBudget(options.MaxQueuedBytes), warnLimit: rate.NewLimiter(1, 50)}
	s.quotas.limit, s.quotas.limitFor, s.decoded = options.MaxConnections, options.MaxConnectionsPerIP, semaphore.NewWeighted(maxDecodedBytes)
	s.quotas.onEvict = func(client net.Addr) {
		s.warn("closing a client's connection: it has not logged in, and another needs its place (max.connections)", zap.Stringer("client", client))
	}
	s.answering, s.stopAnswering = context.WithCancel(context.Background())
	s.accepting, s.stopAccepting = context.WithCancel(s.answering)
	return s
}

// Listener is a bound port for clients.
type Listener struct {
	net.Listener
	Name string
	// TLS is nil for plain text, and otherwise asked for each connection.
	TLS func() *tls.Config
}

// Serve takes over listener, and serves it in the background.
func (s *Server) Serve(listener Listener) {
	s.routines.Go(func() {
		<-s.accepting.Done()
		_ = listener.Close()
	})
	s.routines.Go(func() {
		for {
			socket, err := listener.Accept()
			switch {
			case err == nil:
				s.accept(listener, socket.(*net.TCPConn))
			case errors.Is(err, net.ErrClosed):
				return
			default: // out of descriptors, most likely; closing connections will free some
				s.warn("could not accept a connection", zap.String("listener", listener.Name), zap.Error(err))
				time.Sleep(50 * time.Millisecond)
			}
		}
	})
}

func (s *Server) accept(listener Listener, socket *net.TCPConn) {
	pass, err := s.quotas.enter(socket)
	if err != nil {
		s.warn("refusing a connection", zap.Stringer("client", socket.RemoteAddr()), zap.Error(err))
		_ = socket.Close()
		return
	}
	s.routines.Go(func() {
		defer pass.leave()
		s.serve(listener, socket, pass)
	})
}

// Shutdown stops reading requests, and answers those in flight until ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	s.stopAccepting()
	defer context.AfterFunc(ctx, s.stopAnswering)()
	s.routines.Wait()
	s.stopAnswering()
}

func (s *Server) warn(message string, fields ...zap.Field) {
	if s.warnLimit.Allow() {
		s.options.Logger.Warn(message, fields...)
	}
}
