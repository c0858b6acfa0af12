package wire

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/connlimit"
	"github.com/ikada-io/ikada/internal/notify"
)

// A Pacer limits the rate at which each address opens connections. It is safe for concurrent use.
type Pacer interface {
	// Admit returns how long a new connection is left unread. With an error, it is closed after that time.
	Admit(netip.Addr) (time.Duration, error)
	// Ended reports that a connection has ended, and for how long it was served.
	Ended(netip.Addr, time.Duration)
}

// These are the limits for which Options.Dropped is told of a connection.
const (
	LimitTotal     = "max.connections"
	LimitAddress   = "max.connections.per.ip"
	LimitLoggingIn = "cluster.login.max.connections"
	LimitRate      = "connection_creation_rate"
)

// accept serves a new connection if the limits allow. At max.connections, a connection that has not
// authenticated or has sent nothing makes room for it, so that those cannot keep real clients out.
func (s *Server) accept(listener Listener, conn net.Conn) {
	ip := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	slot, evicted, err := s.connections.Add(conn)
	switch {
	case errors.Is(err, connlimit.ErrAddressFull):
		s.refuse(conn, LimitAddress, fmt.Errorf("its address has %d connections (max.connections.per.ip)", s.options.MaxConnectionsPerIP(ip)))
		return
	case err != nil:
		s.refuse(conn, LimitTotal,
			fmt.Errorf("the broker has %d connections (max.connections, or the clients' share of its limit on open files)", s.options.MaxConnections()))
		return
	}
	s.reportEviction(evicted, LimitTotal)
	wait, refusal := s.options.Pacer.Admit(ip)
	s.routines.Go(func() {
		defer slot.Release()
		if wait > 0 {
			notify.Sleep(s.accepting, wait, nil)
		}
		if refusal != nil {
			s.refuse(conn, LimitRate, refusal)
			return
		}
		began := time.Now()
		s.serve(listener, newSocket(conn), slot)
		s.options.Pacer.Ended(ip, time.Since(began))
	})
}

func (s *Server) refuse(conn net.Conn, limit string, cause error) {
	s.options.Dropped(limit)
	s.warn("refusing a connection", zap.Stringer("client", conn.RemoteAddr()), zap.Error(cause))
	_ = conn.Close()
}

// reportEviction counts and logs a connection that has made room for another, unless it is nil.
func (s *Server) reportEviction(evicted net.Conn, limit string) {
	if evicted == nil {
		return
	}
	s.options.Dropped(limit)
	s.evictionWarnings.Do(func() {
		s.options.Logger.Warn("closing a client's connection: it has not logged in or sent a request, and another needs its place ("+limit+")",
			zap.Stringer("client", evicted.RemoteAddr()))
	})
}

// takeLoginSlot counts the connection among those that are in their TLS handshake or first login. That never
// fails, because one of the others makes room. A connection takes the slot only after the Pacer's wait, so a flood
// that reconnects whenever it is evicted slows itself down, and leaves the others time to log in.
func (c *connection) takeLoginSlot() {
	slot, evicted, _ := c.server.loggingIn.Add(c.socket)
	c.loginSlot = slot
	c.server.reportEviction(evicted, LimitLoggingIn)
}

func (c *connection) releaseLoginSlot() {
	if c.loginSlot != nil {
		c.loginSlot.Release()
		c.loginSlot = nil
	}
}
