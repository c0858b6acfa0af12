package web

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// Socket is what lies under any TLS. Closing it never waits for the other side.
func Socket(conn net.Conn) net.Conn {
	if secured, ok := conn.(*tls.Conn); ok {
		return secured.NetConn()
	}
	return conn
}

// LimitConnections is a server's ConnState. It makes room by closing the connection that has been
// still for longest, so that a health check always gets in.
func LimitConnections(limit int) func(net.Conn, http.ConnState) {
	var mu sync.Mutex
	var open []net.Conn
	return func(conn net.Conn, state http.ConnState) {
		mu.Lock()
		defer mu.Unlock()
		open = slices.DeleteFunc(open, func(other net.Conn) bool { return other == conn })
		if state != http.StateClosed {
			open = append(open, conn)
		}
		if len(open) > limit && state == http.StateNew {
			_ = Socket(open[0]).Close()
			open = slices.Delete(open, 0, 1)
		}
	}
}
