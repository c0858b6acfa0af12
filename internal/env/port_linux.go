package env

import (
	"net"

	"golang.org/x/sys/unix"
)

// hold keeps other programs off an address with a socket that is bound but does not listen. If that
// fails, Listen still reports an address that has been taken meanwhile.
func hold(address *net.TCPAddr) (release func()) {
	family, name := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: address.Port, Addr: address.AddrPort().Addr().As16()})
	if ip := address.IP.To4(); ip != nil {
		family, name = unix.AF_INET, &unix.SockaddrInet4{Port: address.Port, Addr: [4]byte(ip)}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	// Sockets that all have SO_REUSEADDR may share an address until one listens. So the option is set
	// only to get past an earlier process's closed connections.
	reuse := func(on int) { _ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, on) }
	if unix.Bind(fd, name) != nil {
		reuse(1)
		_ = unix.Bind(fd, name)
		reuse(0)
	}
	return func() {
		reuse(1) // a child process that is just starting may have a copy of the socket
		_ = unix.Close(fd)
	}
}
