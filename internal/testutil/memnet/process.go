package memnet

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
)

const (
	firstEphemeralPort = 32768
	backlog            = 4096
	// synTimeout is how long a dial waits before it sends its first packet again.
	synTimeout = time.Second
)

// machine is the network stack of one address.
type machine struct {
	// on is false before the first process starts, and from a power cut until the next one does.
	on       bool
	ports    map[uint16]*port
	lastPort uint16
	conns    []*conn
}

func (n *Network) machine(address netip.Addr) *machine {
	if n.machines[address] == nil {
		n.machines[address] = &machine{ports: map[uint16]*port{}, lastPort: firstEphemeralPort}
	}
	return n.machines[address]
}

func (m *machine) ephemeralPort() uint16 {
	m.lastPort = max(m.lastPort+1, firstEphemeralPort)
	return m.lastPort
}

// Process owns sockets on one machine. It implements env.Network for addresses of the form IP:PORT.
type Process struct {
	network *Network
	address netip.Addr
	machine *machine
	ended   bool
}

// Start switches the machine on if it is off, and starts a process on it.
func (n *Network) Start(address netip.Addr) *Process {
	n.mu.Lock()
	defer n.mu.Unlock()
	m := n.machine(address)
	if !m.on {
		m.on = true
		// The other ends learn that their connections are gone when they next send, or probe.
		for _, c := range m.conns {
			wait := keepAlive
			if c.unanswered {
				wait = synTimeout
			}
			c.send(packet{reset: true}, n.upTo(wait))
		}
		m.conns = nil
	}
	return &Process{network: n, address: address, machine: m}
}

// Exit closes the process's sockets, as the kernel does when a process ends.
func (p *Process) Exit() { p.end((*conn).close) }

// CutPower ends the process and switches its machine off, so that nobody is told and nothing answers.
func (p *Process) CutPower() {
	p.end(func(c *conn) { c.closed, c.inbound = true, nil })
	p.network.mu.Lock()
	defer p.network.mu.Unlock()
	p.machine.on = false
}

func (p *Process) end(each func(*conn)) {
	p.network.mu.Lock()
	defer p.network.mu.Unlock()
	p.ended = true
	for number, port := range p.machine.ports {
		if port.owner == p {
			delete(p.machine.ports, number)
		}
	}
	for _, c := range slices.Clone(p.machine.conns) {
		if c.owner == p {
			each(c)
		}
	}
}

// LookupHost implements env.Network.
func (*Process) LookupHost(_ context.Context, host string) ([]string, error) {
	if _, err := netip.ParseAddr(host); err != nil {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return []string{host}, nil
}

// Dial implements env.Network.
func (p *Process) Dial(ctx context.Context, address string) (net.Conn, error) {
	target, err := netip.ParseAddrPort(address)
	for err == nil {
		wait, answered := p.handshake(target.Addr())
		if !notify.Sleep(ctx, wait, nil) {
			err = ctx.Err()
		} else if answered {
			var c *conn
			if c, err = p.connect(target); c != nil {
				return c, nil
			}
		}
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(target), Err: err}
}

func (p *Process) paths(to netip.Addr) (out, back path) {
	dialed, greeting := p.network.link(Route{p.address, to}), new(string)
	return path{dialed, dialed, greeting}, path{p.network.link(Route{to, p.address}), dialed, greeting}
}

// handshake returns how long one attempt to reach a machine takes, and whether it is answered.
func (p *Process) handshake(to netip.Addr) (time.Duration, bool) {
	n := p.network
	n.mu.Lock()
	defer n.mu.Unlock()
	out, back := p.paths(to)
	if out.isCut() || back.isCut() || !n.machine(to).on {
		return synTimeout, false
	}
	return time.Until(n.arrival(out, 0)) + time.Until(n.arrival(back, 0)), true
}

// connect completes a handshake. It returns neither a connection nor an error if the dial must try again.
func (p *Process) connect(target netip.AddrPort) (*conn, error) {
	p.network.mu.Lock()
	defer p.network.mu.Unlock()
	remote := p.network.machine(target.Addr())
	port := remote.ports[target.Port()]
	switch {
	case p.ended:
		return nil, net.ErrClosed
	case !remote.on:
		return nil, nil
	case port == nil || port.accepted == nil:
		return nil, os.NewSyscallError("connect", syscall.ECONNREFUSED)
	case len(port.accepted) == backlog:
		return nil, nil
	}
	out, back := p.paths(target.Addr())
	near, far := p.newConn(netip.AddrPortFrom(p.address, p.machine.ephemeralPort()), out), port.owner.newConn(target, back)
	near.peer, far.peer = far, near
	port.accepted <- far
	return near, nil
}

// Listen implements env.Network.
func (p *Process) Listen(address string) (net.Listener, error) {
	reserved, err := p.Reserve(address)
	if err != nil {
		return nil, err
	}
	return reserved.Listen()
}

// Reserve implements env.Network.
func (p *Process) Reserve(address string) (env.Port, error) {
	wanted, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	p.network.mu.Lock()
	defer p.network.mu.Unlock()
	number := wanted.Port()
	if number == 0 {
		number = p.machine.ephemeralPort()
	}
	if p.ended || p.machine.ports[number] != nil {
		return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: net.TCPAddrFromAddrPort(wanted), Err: os.NewSyscallError("bind", syscall.EADDRINUSE)}
	}
	p.machine.ports[number] = &port{owner: p, number: number}
	return p.machine.ports[number], nil
}

// port is a reserved port, and once accepted is set, a listener.
type port struct {
	owner    *Process
	number   uint16
	accepted chan *conn
}

func (l *port) Number() int { return int(l.number) }

func (l *port) Addr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(l.owner.address, l.number))
}

func (l *port) Listen() (net.Listener, error) {
	l.owner.network.mu.Lock()
	defer l.owner.network.mu.Unlock()
	l.accepted = make(chan *conn, backlog)
	return l, nil
}

func (l *port) Accept() (net.Conn, error) {
	if c, open := <-l.accepted; open {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (l *port) Release() { _ = l.Close() }

func (l *port) Close() error {
	l.owner.network.mu.Lock()
	defer l.owner.network.mu.Unlock()
	if l.owner.machine.ports[l.number] != l {
		return net.ErrClosed
	}
	delete(l.owner.machine.ports, l.number)
	if l.accepted != nil {
		close(l.accepted)
		for c := range l.accepted {
			c.close()
		}
	}
	return nil
}
