package wire

import "net"

// Port is an address for clients that refuses connections until Listen. A client that is refused
// tries another broker at once, whereas one that is accepted waits for an answer.
type Port struct {
	address *net.TCPAddr
	release func()
}

// Reserve fails if the address is in use, and chooses the port if that is 0.
func Reserve(address string) (*Port, error) {
	trial, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	bound := trial.Addr().(*net.TCPAddr)
	if err := trial.Close(); err != nil {
		return nil, err
	}
	return &Port{bound, hold(bound)}, nil
}

// Number is the port's number.
func (p *Port) Number() int { return p.address.Port }

// Listen starts to accept connections. The caller closes the listener.
func (p *Port) Listen() (*net.TCPListener, error) {
	p.Release()
	return net.ListenTCP("tcp", p.address)
}

// Release gives up the reservation. It is safe to repeat.
func (p *Port) Release() {
	p.release()
	p.release = func() {}
}
