package broker

import (
	"crypto/tls"
	"fmt"
	"sync/atomic"

	"github.com/ikada-io/ikada/broker/internal/membership"
	"github.com/ikada-io/ikada/broker/internal/web"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// serveHTTP opens the HTTP port, unless it is switched off.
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
	maxConnections := func() int { return s.descriptors.Shares().HTTP }
	s.http = web.Serve(s.ctx, listener, maxConnections, s.waiting(), s.broker.unreadyReason, s.log.Named("http"))
	return nil
}

// attachHTTP has the HTTP port serve everything. It must follow serveClients, since the port admits whom the listeners would.
func (s *server) attachHTTP() {
	if s.http != nil {
		parts := s.services.web
		parts.Sessions, parts.Listeners, parts.MaxConnectionsFrom = s.services.sessions, s.bound, s.maxConnectionsFrom
		parts.Network = s.env.Network
		s.http.Attach(web.New(s.ctx, parts, s.settings))
	}
}

// startupView is what the HTTP port reads while the rest of the broker is still starting.
type startupView struct {
	node atomic.Pointer[membership.Node]
	// stored is the metadata that the broker had when it last ran. It is used until the broker has
	// joined, because Raft applies its log only once there is a controller, and so the node's own
	// image may be older.
	stored atomic.Pointer[metadata.Image]
}

// waiting describes the broker to the HTTP port for the time in which it serves no clients.
func (s *server) waiting() web.Waiting {
	return web.Waiting{
		Settings: s.settings, Authorizer: s.authorizer(), Logger: s.log.Named("api"), Tokens: s.tokens.byListener,
		Audit: s.audit,
		Image: func() *metadata.Image {
			if stored := s.startup.stored.Load(); stored != nil {
				return stored
			} else if s.joined.Load() != nil {
				return s.node.Image()
			}
			return metadata.NewImage()
		},
		Controller: func() (known, self bool) {
			node := s.startup.node.Load()
			if node == nil {
				return false, false
			}
			id, services := node.ControllerID(), s.joined.Load()
			return id != metadata.NoBroker, services != nil && id == services.self.ID
		},
	}
}

// loadAccessRules reads the stored users and ACLs if the metrics need them. It must run after the
// data directories are locked, and before the metadata store is opened.
func (s *server) loadAccessRules() {
	if s.http == nil || !s.waiting().RequiresAuthorization() {
		return
	}
	// An error is dropped here, because opening the store reports it.
	if state, err := raftfsm.ReadOfflineState(raftfsm.StoreOptions{Dir: s.layout.Node().MetadataDir, Env: s.env, Backend: s.raftBackend}); err == nil {
		s.startup.stored.Store(state.Metadata.Image)
	}
}
