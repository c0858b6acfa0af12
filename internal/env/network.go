package env

import (
	"context"
	"net"
)

// Network makes connections between processes. An address is HOST:PORT, and the addresses that its
// listeners and connections report are of type *net.TCPAddr.
type Network interface {
	// Listen accepts connections on the address at once.
	Listen(address string) (net.Listener, error)
	// Reserve takes the address without accepting connections yet. It fails if the address is in
	// use, and chooses the port if that is 0.
	Reserve(address string) (Port, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
	// LookupHost returns the IP addresses of a host.
	LookupHost(ctx context.Context, host string) ([]string, error)
}

// Port is a reserved address, which refuses connections until Listen is called. A starting broker
// wants that: a client that is refused tries another broker at once, whereas one that is accepted
// waits for an answer.
type Port interface {
	// Number is the port's number.
	Number() int
	// Listen starts to accept connections. The caller closes the listener.
	Listen() (net.Listener, error)
	// Release gives up the reservation. It is safe to repeat.
	Release()
}

// TCP is the operating system's Network. Its connections are of type *net.TCPConn.
type TCP struct{}

// Listen implements Network.
func (TCP) Listen(address string) (net.Listener, error) { return net.Listen("tcp", address) }

// Dial implements Network.
func (TCP) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// LookupHost implements Network.
func (TCP) LookupHost(ctx context.Context, host string) ([]string, error) {
	return net.DefaultResolver.LookupHost(ctx, host)
}
