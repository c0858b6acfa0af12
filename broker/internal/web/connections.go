package web

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"

	"github.com/ikada-io/ikada/internal/connlimit"
)

// socket returns the connection underneath conn's TLS, if it has any. Closing that never waits for
// the other side.
func socket(conn net.Conn) net.Conn {
	if secured, ok := conn.(*tls.Conn); ok {
		return secured.NetConn()
	}
	return conn
}

// limitConnections returns a ConnState hook that holds an http.Server to limit connections. It makes
// room by closing the one whose state has not changed for longest, so that a health check always gets in.
func limitConnections(limit func() int) func(net.Conn, http.ConnState) {
	limiter := connlimit.New(limit, nil)
	var slots sync.Map // of *connlimit.Slot, by net.Conn
	return func(conn net.Conn, state http.ConnState) {
		switch slot, known := slots.Load(conn); {
		case !known:
			// Add cannot fail, because every connection is evictable.
			added, _, _ := limiter.Add(socket(conn))
			slots.Store(conn, added)
		case state == http.StateClosed || state == http.StateHijacked:
			slot.(*connlimit.Slot).Release()
			slots.Delete(conn)
		default:
			slot.(*connlimit.Slot).SetEvictable(true)
		}
	}
}
