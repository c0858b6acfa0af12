package env

import "net"

// tcpPort is a Port of the operating system.
type tcpPort struct {
	address *net.TCPAddr
	release func()
}

// Reserve implements Network.
func (TCP) Reserve(address string) (Port, error) {
	trial, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	bound := trial.Addr().(*net.TCPAddr)
	if err := trial.Close(); err != nil {
		return nil, err
	}
	return &tcpPort{bound, hold(bound)}, nil
}

func (p *tcpPort) Number() int { return p.address.Port }

func (p *tcpPort) Listen() (net.Listener, error) {
	p.Release()
	return net.Listen("tcp", p.address.String())
}

func (p *tcpPort) Release() {
	p.release()
	p.release = func() {}
}
