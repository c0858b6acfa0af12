package connlimit

import (
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

type fakeConn struct {
	net.Conn
	ip     string
	closed bool
}

func (c *fakeConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.ip)} }

func (c *fakeConn) Close() error {
	c.closed = true
	return nil
}

// add admits a connection, and checks that this evicts the one in the given slot, or none for nil.
func add(t *testing.T, l *Limiter, ip string, evictable bool, evicts *Slot) *Slot {
	t.Helper()
	slot, evicted, err := l.Add(&fakeConn{ip: ip})
	require.NoError(t, err)
	slot.SetEvictable(evictable)
	if evicts == nil {
		require.Nil(t, evicted)
	} else {
		require.Same(t, evicts.conn, evicted)
		require.True(t, evicted.(*fakeConn).closed)
	}
	return slot
}

func TestTheOldestEvictableConnectionMakesRoom(t *testing.T) {
	l := New(func() int { return 3 }, nil)
	protected, first, second := add(t, l, "", false, nil), add(t, l, "", true, nil), add(t, l, "", true, nil)
	third := add(t, l, "", true, first)
	second.SetEvictable(true) // which makes it the newest
	add(t, l, "", false, third)
	second.SetEvictable(false)
	_, _, err := l.Add(new(fakeConn))
	require.ErrorIs(t, err, ErrFull)

	protected.Release()
	require.False(t, protected.conn.(*fakeConn).closed)
	add(t, l, "", false, nil)
}

func TestASlotIsFreedOnlyOnce(t *testing.T) {
	l := New(func() int { return 1 }, nil)
	evicted := add(t, l, "", true, nil)
	last := add(t, l, "", false, evicted)
	evicted.SetEvictable(true)
	evicted.Release()
	_, _, err := l.Add(new(fakeConn))
	require.ErrorIs(t, err, ErrFull)

	last.Release()
	last.Release()
	require.Zero(t, l.Len())
	require.Empty(t, l.openPerIP)
}

func TestAnAddressAtItsLimitIsRefusedAndEvictsNobody(t *testing.T) {
	l := New(func() int { return 2 }, func(ip netip.Addr) int { return map[string]int{"10.0.0.1": 1, "10.0.0.2": 5}[ip.String()] })
	first, second := add(t, l, "10.0.0.1", true, nil), add(t, l, "10.0.0.2", true, nil)
	_, _, err := l.Add(&fakeConn{ip: "::ffff:10.0.0.1"})
	require.ErrorIs(t, err, ErrAddressFull)
	require.False(t, first.conn.(*fakeConn).closed)

	add(t, l, "10.0.0.2", true, first)
	add(t, l, "10.0.0.1", true, second) // the eviction has freed the address
}

func TestAFloodEvictsItsOwnConnections(t *testing.T) {
	l := New(func() int { return 4 }, nil)
	good, other := add(t, l, "10.0.0.1", true, nil), add(t, l, "10.0.0.2", true, nil)
	older, newer := add(t, l, "2001:db8::1", true, nil), add(t, l, "2001:db8::2", true, nil)
	for range 10 {
		older, newer = newer, add(t, l, "2001:db8::3", true, older)
	}
	add(t, l, "10.0.0.3", false, older)
	add(t, l, "10.0.0.3", false, good) // Every address now has one, and this is the oldest.
	add(t, l, "10.0.0.3", false, other)
	newer.Release()
	require.Empty(t, l.evictable.byOrigin)
	require.Empty(t, l.evictable.largest)
}
