package api

import (
	"context"
	"net"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/wire"
)

// ConsolePrincipal is who makes the requests in a tunnel.
type ConsolePrincipal struct {
	Principal string `cbor:"1,keyasint"`
	Address   string `cbor:"2,keyasint"`
	// Unchecked visitors are the broker itself.
	Unchecked bool `cbor:"3,keyasint,omitempty"`
}

func (s *Service) visit(from netip.AddrPort) *connection {
	client := wire.Client{Listener: s.Self.Endpoints[0].Listener, Address: net.TCPAddrFromAddrPort(from)}
	return &connection{Service: s, client: client, caller: auth.Caller{Host: from.Addr().Unmap()}, console: true}
}

// Authenticate checks a visitor's password as SASL PLAIN would, with the same delay and log line for a wrong one.
func (s *Service) Authenticate(ctx context.Context, from netip.AddrPort, user, password string) (ConsolePrincipal, error) {
	visit := s.visit(from)
	visit.login.mechanism, visit.login.exchange = auth.Plain, auth.NewExchange(auth.Plain)
	_, err := visit.SASLToken(ctx, []byte("\x00"+user+"\x00"+password))
	return ConsolePrincipal{Principal: visit.caller.Principal, Address: from.String()}, err
}

// AuthorizeOnCluster logs a denial.
func (s *Service) AuthorizeOnCluster(principal ConsolePrincipal, operation kmsg.ACLOperation) error {
	visit := s.visit(netip.MustParseAddrPort(principal.Address))
	visit.caller.Principal = principal.Principal
	return visit.authorize(operation, auth.Cluster)
}
