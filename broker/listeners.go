package broker

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strconv"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/web"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// clientListener is a port for Kafka clients. It refuses connections until serveClients runs.
type clientListener struct {
	wire.Listener
	port env.Port
}

// reserveListeners takes the ports for clients, and works out the endpoints to advertise.
func (s *server) reserveListeners(listeners []config.Listener) error {
	for _, listener := range listeners {
		currentTLS, err := s.listenerTLS(listener.Name)
		var reserved env.Port
		if err == nil {
			reserved, err = s.env.Network.Reserve(listener.Bind)
		}
		if err != nil {
			return fmt.Errorf("listener %s: %w", listener.Name, err)
		}
		s.listeners = append(s.listeners, clientListener{wire.Listener{Name: listener.Name, TLS: currentTLS}, reserved})
		port := cmp.Or(listener.AdvertisedPort, int32(reserved.Number()))
		s.endpoints = append(s.endpoints, metadata.Endpoint{Listener: listener.Name, Host: listener.AdvertisedHost, Port: port})
	}
	first := s.endpoints[0]
	s.broker.addr.Store(new(net.JoinHostPort(first.Host, strconv.Itoa(int(first.Port)))))
	return nil
}

// serveClients starts to accept connections on the reserved ports.
func (s *server) serveClients(handlers *api.Service, counters *metrics.Registry) error {
	s.clients = wire.NewServer(wire.Options{
		Versions: api.Versions(), Open: handlers.Open, Logger: s.log.Named("api"),
		RefuseCertificate:   handlers.RefuseCertificate,
		MaxRequestBytes:     int(config.SocketRequestMaxBytes.Get(s.settings)),
		MaxQueuedBytes:      config.QueuedMaxRequestBytes.Get(s.settings),
		MaxConnections:      s.maxConnections,
		MaxConnectionsPerIP: s.maxConnectionsFrom,
		MaxLoggingIn:        s.maxLoggingIn,
		Pacer:               handlers.Pacer(),
		Dropped:             counters.Dropped,
		LoginTimeout:        config.LoginTimeout.Get(s.settings),
		LoginMaxBytes:       int(config.LoginMaxBytes.Get(s.settings)),
		IdleTimeout:         config.ConnectionsMaxIdle.Get(s.settings),
	})
	for _, reserved := range s.listeners {
		listener := reserved.Listener
		var err error
		if listener.Listener, err = reserved.port.Listen(); err != nil {
			return fmt.Errorf("listener %s: %w", listener.Name, err)
		}
		s.bound = append(s.bound, web.Listener{Name: listener.Name, Address: listener.Addr().(*net.TCPAddr).AddrPort().Addr()})
		s.clients.Serve(listener)
	}
	return nil
}

// maxConnections is max.connections, or the clients' share of the file descriptors if that is less.
func (s *server) maxConnections() int {
	return min(int(config.MaxConnections.Get(s.connectionLimits())), s.descriptors.Shares().Clients)
}

func (s *server) maxConnectionsFrom(address netip.Addr) int {
	return int(s.connectionLimits().MaxConnectionsFrom(address))
}

func (s *server) maxLoggingIn() int {
	if s.node.Image().Cluster().Level < version.LevelMoreQuotas {
		return math.MaxInt
	}
	return int(config.MaxLoggingIn.Get(s.settings))
}

// connectionLimits returns the settings from which the limits on connections are read.
func (s *server) connectionLimits() *config.Settings {
	if config.DynamicConnectionLimits.Get(s.settings) {
		return s.liveSettings()
	}
	return s.settings
}

// liveSettings returns the settings with the overrides from the metadata. The broker must have joined.
func (s *server) liveSettings() *config.Settings { return s.joined.Load().settings.For(s.node.Image()) }
