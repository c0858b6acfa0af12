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

func (p *parts) serveHTTP(address string) error {
	if address == "" {
		return nil
	}
	currentTLS, err := p.listenerTLS(config.HTTPListener)
	if err != nil {
		return fmt.Errorf("http.tls: %w", err)
	}
	listener, err := p.env.Network.Listen(address)
	if err != nil {
		return fmt.Errorf("http.listen: %w", err)
	}
	if currentTLS != nil {
		listener = tls.NewListener(listener, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return currentTLS(), nil }})
	}
	p.waiting = p.waitingSite().Handler()
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health/live", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "live") })
	routes.HandleFunc("GET /health/ready", func(w http.ResponseWriter, _ *http.Request) {
		if reason := p.broker.unreadyBecause(); reason != "" {
			http.Error(w, "not ready: "+reason, http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	routes.HandleFunc("GET /", p.serveSite)
	errorLog, _ := zap.NewStdLogAt(p.log.Named("http"), zap.DebugLevel) // fails only for an unknown level
	p.http = &http.Server{
		Handler: routes, BaseContext: func(net.Listener) context.Context { return p.life }, ErrorLog: errorLog, ConnState: web.LimitConnections(maxHTTPConnections),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, web.Socket(conn))
		},
		ReadTimeout: httpReadTimeout, WriteTimeout: httpWriteTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: maxHTTPHeaderBytes,
	}
	p.httpServer.Go(func() { _ = p.http.Serve(listener) })
	return nil
}

func (p *parts) serveSite(w http.ResponseWriter, r *http.Request) {
	if p.life.Err() != nil || !p.visitSite(w, r) {
		p.waiting.ServeHTTP(w, r)
	}
}

// visitSite reports false, without answering, if the site is not open.
func (p *parts) visitSite(w http.ResponseWriter, r *http.Request) bool {
	p.visits.RLock()
	defer p.visits.RUnlock()
	if p.site == nil {
		return false
	}
	// A visitor who neither reads nor finishes a request must not hold up a stop.
	conn := r.Context().Value(connKey{}).(net.Conn)
	defer context.AfterFunc(p.life, func() { _ = conn.Close() })()
	p.site.ServeHTTP(w, r)
	return true
}

func (p *parts) openSite() {
	if p.http != nil {
		p.visits.Lock()
		defer p.visits.Unlock()
		p.site = web.New(p.life, p.service, p.settings)
	}
}

// closeSite waits for the requests that still use the broker's parts.
func (p *parts) closeSite() {
	p.visits.Lock()
	defer p.visits.Unlock()
	p.site = nil
}
