package api

import (
	"context"
	"net"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/wire"
)

// Visitor is who makes the requests in a tunnel.
type Visitor struct {
	Principal string `cbor:"1,keyasint"`
	Address   string `cbor:"2,keyasint"`
	// Unchecked visitors are the broker itself.
	Unchecked bool `cbor:"3,keyasint,omitempty"`
}

func (s *Service) visit(from netip.AddrPort) *session {
	client := wire.Client{Listener: s.Self.Endpoints[0].Listener, Address: net.TCPAddrFromAddrPort(from)}
	return &session{Service: s, client: client, caller: auth.Caller{Host: from.Addr().Unmap()}, visiting: true}
}

// LogIn checks a visitor's password as SASL PLAIN would, with the same delay and log line for a wrong one.
func (s *Service) LogIn(ctx context.Context, from netip.AddrPort, user, password string) (Visitor, error) {
	visit := s.visit(from)
	visit.login.mechanism, visit.login.exchange = auth.Plain, auth.NewExchange(auth.Plain)
	_, err := visit.Token(ctx, []byte("\x00"+user+"\x00"+password))
	return Visitor{Principal: visit.caller.Principal, Address: from.String()}, err
}

// AuthorizeOnCluster logs a denial.
func (s *Service) AuthorizeOnCluster(visitor Visitor, operation kmsg.ACLOperation) error {
	visit := s.visit(netip.MustParseAddrPort(visitor.Address))
	visit.caller.Principal = visitor.Principal
	return visit.authorize(operation, auth.Cluster)
}
