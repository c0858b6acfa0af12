// Package connlimit bounds the number of open connections on a port.
//
// A plain limit would let anyone lock the real users out by opening connections and staying silent.
// So when a Limiter is full, it closes an evictable connection to make room for a new one: the oldest of
// the address that has the most. Each user decides which are evictable: the client listeners mark
// connections that have not authenticated or have sent nothing, the cluster port those that are in their
// handshake, and the HTTP port all of them.
package connlimit

import (
	"container/list"
	"errors"
	"net"
	"net/netip"
	"sync"
)

// These are the reasons for which Add refuses a connection.
var (
	ErrFull        = errors.New("there are too many connections")
	ErrAddressFull = errors.New("there are too many connections from this address")
)

// Limiter counts connections, in total and by IP address. It is safe for concurrent use.
type Limiter struct {
	limit      func() int
	limitPerIP func(netip.Addr) int

	mu        sync.Mutex
	open      int
	openPerIP map[netip.Addr]int
	evictable evictionOrder
}

// New returns a Limiter of as many connections as limit gives. If that falls, no connection is closed
// for it, but none is added without an eviction. If limitPerIP is not nil, it gives the number that one
// address may have.
func New(limit func() int, limitPerIP func(netip.Addr) int) *Limiter {
	return &Limiter{
		limit: limit, limitPerIP: limitPerIP, openPerIP: map[netip.Addr]int{}, evictable: evictionOrder{byOrigin: map[netip.Addr]*originSlots{}},
	}
}

// Slot is one connection's place in a Limiter. Its methods do nothing after a release or an eviction.
type Slot struct {
	limiter *Limiter
	conn    net.Conn
	ip      netip.Addr

	// These are guarded by limiter.mu.
	element  *list.Element // nil unless the connection is evictable
	sequence uint64        // rises with each slot that becomes evictable
	released bool
}

// Add gives conn an evictable slot, which the caller must release. If that took the slot of another connection,
// Add has closed that one and returns it as evicted. After an error the caller closes conn.
func (l *Limiter) Add(conn net.Conn) (slot *Slot, evicted net.Conn, err error) {
	slot = &Slot{limiter: l, conn: conn}
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		slot.ip = remote.AddrPort().Addr().Unmap()
	}
	if evicted, err = l.insert(slot); err != nil {
		return nil, nil, err
	}
	if evicted != nil {
		_ = evicted.Close() // outside the lock, since it may wait
	}
	return slot, evicted, nil
}

func (l *Limiter) insert(slot *Slot) (evicted net.Conn, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limitPerIP != nil && l.openPerIP[slot.ip] >= l.limitPerIP(slot.ip) {
		return nil, ErrAddressFull
	}
	if l.open >= l.limit() {
		next := l.evictable.next()
		if next == nil {
			return nil, ErrFull
		}
		l.remove(next)
		evicted = next.conn
	}
	l.open++
	l.openPerIP[slot.ip]++
	l.setEvictable(slot, true)
	return evicted, nil
}

// SetEvictable says whether the connection may be closed to make room. With true it counts as the
// newest such connection, even if it was evictable before.
func (s *Slot) SetEvictable(evictable bool) {
	s.limiter.mu.Lock()
	defer s.limiter.mu.Unlock()
	s.limiter.setEvictable(s, evictable)
}

// Release frees the slot. It does not close the connection.
func (s *Slot) Release() {
	s.limiter.mu.Lock()
	defer s.limiter.mu.Unlock()
	s.limiter.remove(s)
}

func (l *Limiter) setEvictable(slot *Slot, evictable bool) {
	if slot.element != nil {
		l.evictable.remove(slot)
	}
	if evictable && !slot.released {
		l.evictable.add(slot)
	}
}

func (l *Limiter) remove(slot *Slot) {
	if slot.released {
		return
	}
	slot.released = true
	l.setEvictable(slot, false)
	l.open--
	if l.openPerIP[slot.ip]--; l.openPerIP[slot.ip] == 0 {
		delete(l.openPerIP, slot.ip)
	}
}

// Len is the number of slots in use.
func (l *Limiter) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open
}
