package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	maxHeaderBytes = 64 << 10
	readTimeout    = 10 * time.Second
	// writeTimeout bounds a response. A route of the API and a profile each set their own.
	writeTimeout = 30 * time.Second
)

// Server is a broker's HTTP port. It answers the health checks from the start. Every other request
// goes to the handler given to Attach, or to Waiting while there is none.
type Server struct {
	ctx     context.Context
	http    *http.Server
	serving sync.WaitGroup
	waiting http.Handler

	// mu is read-locked by each request that uses attached, so that Detach can wait for them.
	mu       sync.RWMutex
	attached http.Handler
}

// connKey finds a request's socket in its context.
type connKey struct{}

// connOf returns a request's socket, or nil if it has not come through a Server.
func connOf(r *http.Request) net.Conn {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	return conn
}

// Serve takes over the listener and serves it in the background. ctx ends when the broker begins to
// stop. unready returns the reason why the broker is not ready, or "" if it is.
func Serve(ctx context.Context, listener net.Listener, maxConnections func() int, waiting Waiting, unready func() string, logger *zap.Logger) *Server {
	s := &Server{ctx: ctx, waiting: waiting.handler(unready)}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health/live", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "live") })
	routes.HandleFunc("GET /health/ready", func(w http.ResponseWriter, _ *http.Request) {
		if reason := unready(); reason != "" {
			http.Error(w, "not ready: "+reason, http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if ctx.Err() != nil || !s.serveAttached(w, r) {
			s.waiting.ServeHTTP(w, r)
		}
	})
	errorLog, _ := zap.NewStdLogAt(logger, zap.DebugLevel) // It fails only for an unknown level.
	s.http = &http.Server{
		Handler: routes, BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: errorLog, ConnState: limitConnections(maxConnections),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, socket(conn))
		},
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: maxHeaderBytes,
	}
	s.serving.Go(func() { _ = s.http.Serve(listener) })
	return s
}

// serveAttached passes a request to the attached handler. If there is none, it returns false without answering.
func (s *Server) serveAttached(w http.ResponseWriter, r *http.Request) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.attached == nil {
		return false
	}
	// A browser that neither reads nor finishes its request must not hold up a stop.
	conn := connOf(r)
	defer context.AfterFunc(s.ctx, func() { _ = conn.Close() })()
	s.attached.ServeHTTP(w, r)
	return true
}

// Attach starts to send requests to a handler from New.
func (s *Server) Attach(handler http.Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attached = handler
}

// Detach returns once no request uses the attached handler, so that the broker can close what it reads.
func (s *Server) Detach() { s.Attach(nil) }

// Close closes the listener and every connection.
func (s *Server) Close() {
	_ = s.http.Close()
	s.serving.Wait()
}
