package peer

import (
	"context"
	"net"
)

// Network carries a Port's connections. Its listeners have a *net.TCPAddr.
type Network interface {
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
}

func (o Options) network() Network {
	if o.Network == nil {
		return tcp{}
	}
	return o.Network
}

type tcp struct{}

func (tcp) Listen(address string) (net.Listener, error) { return net.Listen("tcp", address) }

func (tcp) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
