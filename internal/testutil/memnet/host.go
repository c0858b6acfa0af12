package memnet

import (
	"context"
	"net"
	"net/netip"
	"syscall"

	"github.com/ikada-io/ikada/internal/env"
)

// Host returns one machine's view of the network. Every address is IP:PORT, with a port other than 0.
func (w *Network) Host(address string) env.Network { return host{w, address} }

type host struct {
	*Network
	address string
}

func tcpAddr(address string) *net.TCPAddr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address))
}

func (h host) Listen(address string) (net.Listener, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := &listener{address: tcpAddr(address), calls: make(chan net.Conn)}
	l.ctx, l.cancel = context.WithCancel(h.ctx)
	h.listeners[address] = l
	return l, nil
}

func (h host) Reserve(address string) (env.Port, error) { return port{h, address}, nil }

func (host) LookupHost(_ context.Context, name string) ([]string, error) { return []string{name}, nil }

func (h host) Dial(ctx context.Context, address string) (net.Conn, error) {
	if err := h.travel(ctx, h.address, address); err != nil {
		return nil, err
	}
	h.mu.Lock()
	l := h.listeners[address]
	h.mu.Unlock()
	if l == nil {
		return nil, syscall.ECONNREFUSED
	}
	caller, near := net.Pipe()
	callee, far := net.Pipe()
	select {
	case l.calls <- conn{callee, l.address, tcpAddr(h.address)}:
	case <-l.ctx.Done():
		return nil, syscall.ECONNREFUSED
	}
	h.relay(near, far, h.address, address)
	h.relay(far, near, address, h.address)
	return conn{caller, tcpAddr(h.address), l.address}, nil
}

type conn struct {
	net.Conn
	local, remote net.Addr
}

func (c conn) LocalAddr() net.Addr  { return c.local }
func (c conn) RemoteAddr() net.Addr { return c.remote }

type port struct {
	host    host
	address string
}

func (p port) Number() int                   { return tcpAddr(p.address).Port }
func (p port) Listen() (net.Listener, error) { return p.host.Listen(p.address) }
func (port) Release()                        {}

type listener struct {
	address *net.TCPAddr
	calls   chan net.Conn
	ctx     context.Context
	cancel  context.CancelFunc
}

func (l *listener) Addr() net.Addr { return l.address }

func (l *listener) Close() error {
	l.cancel()
	return nil
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.calls:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}
