package broker

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/web"
	"github.com/ikada-io/ikada/internal/config"
)

const (
	maxHTTPConnections = 256
	maxHTTPHeaderBytes = 64 << 10
	httpReadTimeout    = 10 * time.Second
	// httpWriteTimeout is longer than any page takes. A profile extends it by itself.
	httpWriteTimeout = 30 * time.Second
)

type connKey struct{}

func (s *server) serveHTTP(address string) error {
	if address == "" {
		return nil
	}
	currentTLS, err := s.listenerTLS(config.HTTPListener)
	if err != nil {
		return fmt.Errorf("http.tls: %w", err)
	}
	listener, err := s.env.Network.Listen(address)
	if err != nil {
		return fmt.Errorf("http.listen: %w", err)
	}
	if currentTLS != nil {
		listener = tls.NewListener(listener, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return currentTLS(), nil }})
	}
	s.waiting = s.waitingHandler().Handler()
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health/live", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "live") })
	routes.HandleFunc("GET /health/ready", func(w http.ResponseWriter, _ *http.Request) {
		if reason := s.broker.unreadyReason(); reason != "" {
			http.Error(w, "not ready: "+reason, http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	routes.HandleFunc("GET /", s.serveConsole)
	errorLog, _ := zap.NewStdLogAt(s.log.Named("http"), zap.DebugLevel) // fails only for an unknown level
	s.http = &http.Server{
		Handler: routes, BaseContext: func(net.Listener) context.Context { return s.ctx }, ErrorLog: errorLog, ConnState: web.LimitConnections(maxHTTPConnections),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, web.Socket(conn))
		},
		ReadTimeout: httpReadTimeout, WriteTimeout: httpWriteTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: maxHTTPHeaderBytes,
	}
	s.httpServer.Go(func() { _ = s.http.Serve(listener) })
	return nil
}

func (s *server) serveConsole(w http.ResponseWriter, r *http.Request) {
	if s.ctx.Err() != nil || !s.tryServeConsole(w, r) {
		s.waiting.ServeHTTP(w, r)
	}
}

// tryServeConsole reports false, without answering, if the site is not open.
func (s *server) tryServeConsole(w http.ResponseWriter, r *http.Request) bool {
	s.consoleMu.RLock()
	defer s.consoleMu.RUnlock()
	if s.console == nil {
		return false
	}
	// A visitor who neither reads nor finishes a request must not hold up a stop.
	conn := r.Context().Value(connKey{}).(net.Conn)
	defer context.AfterFunc(s.ctx, func() { _ = conn.Close() })()
	s.console.ServeHTTP(w, r)
	return true
}

func (s *server) openConsole() {
	if s.http != nil {
		s.consoleMu.Lock()
		defer s.consoleMu.Unlock()
		s.console = web.New(s.ctx, s.consoleParts, s.settings)
	}
}

// closeConsole waits for the requests that still use the broker's parts.
func (s *server) closeConsole() {
	s.consoleMu.Lock()
	defer s.consoleMu.Unlock()
	s.console = nil
}
