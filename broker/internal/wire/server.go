package wire

import (
	"context"
	"errors"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/inbuf"
)

// Options are all required.
type Options struct {
	Versions map[kmsg.Key]Versions
	Open     func(Client) Session
	// MaxRequestBytes bounds a frame. Requests other than Produce have a lower bound too.
	MaxRequestBytes int
	// MaxQueuedBytes bounds the buffers of all connections' requests. If not positive, nothing does.
	MaxQueuedBytes int64
	// MaxConnections is over all listeners. The limit on open files may lower it.
	MaxConnections int
	// IdleTimeout closes a connection that neither sends nor reads. If negative, none does.
	IdleTimeout time.Duration
	Logger      *zap.Logger
}

// Server serves any number of listeners.
type Server struct {
	options     Options
	routines    sync.WaitGroup
	connections atomic.Int64
	buffers     *inbuf.Budget
	// complaints keeps misbehaving clients from flooding the log.
	complaints *rate.Limiter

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
	s := &Server{options: options, buffers: inbuf.NewBudget(options.MaxQueuedBytes), complaints: rate.NewLimiter(1, 50)}
	s.answering, s.stopAnswering = context.WithCancel(context.Background())
	s.accepting, s.stopAccepting = context.WithCancel(s.answering)
	return s
}

// Serve takes over listener, and serves it in the background.
func (s *Server) Serve(name string, listener *net.TCPListener) {
	context.AfterFunc(s.accepting, func() { _ = listener.Close() })
	s.routines.Go(func() {
		for {
			socket, err := listener.AcceptTCP()
			switch {
			case err == nil:
				s.admit(name, socket)
			case errors.Is(err, net.ErrClosed):
				return
			default: // out of descriptors, most likely; closing connections will free some
				s.complain("could not accept a connection", zap.String("listener", name), zap.Error(err))
				time.Sleep(50 * time.Millisecond)
			}
		}
	})
}

func (s *Server) admit(listener string, socket *net.TCPConn) {
	if limit := s.options.MaxConnections; s.connections.Add(1) > int64(limit) {
		s.connections.Add(-1)
		s.complain("refusing a connection: the broker has max.connections, or half its limit on open files",
			zap.Stringer("client", socket.RemoteAddr()), zap.Int("limit", limit))
		_ = socket.Close()
		return
	}
	s.routines.Go(func() {
		defer s.connections.Add(-1)
		s.serve(listener, socket)
	})
}

// Shutdown stops reading requests, and answers those in flight until ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	s.stopAccepting()
	defer context.AfterFunc(ctx, s.stopAnswering)()
	s.routines.Wait()
	s.stopAnswering()
}

func (s *Server) complain(message string, fields ...zap.Field) {
	if s.complaints.Allow() {
		s.options.Logger.Warn(message, fields...)
	}
}
