package web

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/httpapi"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/scram"
)

// This file lets a caller log in only as a Kafka listener within its reach would, so that opening the HTTP port for the
// metrics opens nothing else.

// Listener is a port for Kafka clients, and the IP address that it is bound to.
type Listener struct {
	Name    string
	Address netip.Addr
}

// isInReach reports whether a caller that has come from one address to another could have reached the listener too.
func (l Listener) isInReach(from, to netip.Addr) bool {
	bound := plain(l.Address)
	return bound.IsUnspecified() || bound == to || from.IsLoopback() && to.IsLoopback()
}

// plain returns an address in the form in which it compares as equal to itself, whatever socket reports it.
func plain(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }

func remoteAddress(r *http.Request) netip.AddrPort {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // The server has formatted it.
	return from
}

func localAddress(r *http.Request) netip.Addr {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return plain(local.AddrPort().Addr())
}

// admit returns a caller of the API with the logins that are open to it, and fails if there are none. Anonymous is set
// only if the broker has no logins at all: a listener without one may well be behind a firewall.
func (s *handler) admit(r *http.Request) (api.HTTPClient, error) {
	client := api.HTTPClient{Address: remoteAddress(r)}
	from, to := plain(client.Address.Addr()), localAddress(r)
	for _, listener := range s.Listeners {
		if listener.isInReach(from, to) {
			client.Add(listener.Name, s.settings.Protection(listener.Name))
		}
	}
	needsLogin := s.settings.RequiresLogin()
	client.Anonymous = client.Anonymous && !needsLogin

	var refusal error
	switch {
	case s.MaxConnectionsFrom(from) == 0:
		refusal = errors.New("max.connections.per.ip or its overrides keep your address from the Kafka listeners, and so from the console and the API")
	case !needsLogin && !client.Anonymous:
		refusal = fmt.Errorf("no Kafka listener is bound to %s, so the console and the API are closed at that address too; "+
			"use them on the broker's machine through 127.0.0.1, as with an SSH tunnel, or open the data to that network by adding its address to listeners", to)
	case needsLogin && client.Passwords == nil && client.TokenListener == "":
		refusal = fmt.Errorf("no Kafka listener at %s takes a user's password or a token without a client certificate, so the console and the API take neither; "+
			"add a SASL listener there, or add one on 127.0.0.1 and come through a tunnel or proxy on the broker's machine", to)
	case needsLogin:
		return client, requireSecrecy(r)
	default:
		return client, s.checkHost(r)
	}
	s.Access.RecordRefusedLogin(client, refusal)
	return client, httpapi.Refusal(http.StatusForbidden, refusal.Error())
}

// scraperLogins returns the logins that are open to a caller of /metrics.
func (s *handler) scraperLogins() (logins api.Logins) {
	for _, m := range scram.Mechanisms {
		logins.Passwords = append(logins.Passwords, m.Name)
	}
	if s.settings.Protection(config.HTTPListener).Tokens != nil {
		logins.TokenListener = config.HTTPListener
	}
	return logins
}

func requireSecrecy(r *http.Request) error {
	if r.TLS == nil && !remoteAddress(r).Addr().IsLoopback() {
		return httpapi.Refusal(http.StatusForbidden, "this needs a login, whose password or token would cross the network in the clear; "+
			"set http.tls=true on the broker, or come through a tunnel or proxy on its machine")
	}
	return nil
}
