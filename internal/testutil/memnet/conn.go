package memnet

import (
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// window is how many bytes may be under way or unread before a writer must wait.
	window = 256 << 10
	// greetingBytes is how much of a connection's first write is compared with Impairment.Greeting.
	greetingBytes = 512
)

// packet is the data of one write, the end of the stream if it has no data, or a reset.
type packet struct {
	data    []byte
	reset   bool
	sent    time.Time
	arrives time.Time
}

// conn is one end of a connection. Network.mu guards it.
type conn struct {
	owner   *Process
	address netip.AddrPort
	peer    *conn
	out     path

	// inbound holds the packets from the peer, in order, whether or not they have arrived.
	inbound      []packet
	inboundBytes int
	closed       bool
	// broken is when a reset arrives, or never.
	broken time.Time
	// unanswered means that the peer has sent data since this end's machine was switched off.
	unanswered     bool
	reader, writer waiter
}

// waiter is the one goroutine at a time that reads, or that writes.
type waiter struct {
	// turn holds a token while a goroutine has it. Waiting for a mutex would stop synctest's clock.
	turn     chan struct{}
	deadline time.Time
	// timer wakes the goroutine at wakes, which is zero while none waits.
	timer *time.Timer
	wakes time.Time
}

func (p *Process) newConn(address netip.AddrPort, out path) *conn {
	c := &conn{owner: p, address: address, out: out, broken: never}
	c.reader.deadline, c.writer.deadline = never, never
	c.reader.turn, c.writer.turn = make(chan struct{}, 1), make(chan struct{}, 1)
	p.machine.conns = append(p.machine.conns, c)
	return c
}

// sleep releases mu until the given time, the deadline, or a call of wakeBy.
func (w *waiter) sleep(mu *sync.Mutex, until time.Time) {
	w.wakes = slices.MinFunc([]time.Time{until, w.deadline, time.Now().Add(time.Hour)}, time.Time.Compare)
	if w.timer == nil {
		w.timer = time.NewTimer(time.Hour)
	}
	w.timer.Reset(time.Until(w.wakes))
	mu.Unlock()
	<-w.timer.C
	mu.Lock()
	w.wakes = time.Time{}
}

func (w *waiter) wakeBy(at time.Time) {
	if at.Before(w.wakes) {
		w.wakes = at
		w.timer.Reset(time.Until(at))
	}
}

func (c *conn) wakeBy(at time.Time) {
	c.reader.wakeBy(at)
	c.writer.wakeBy(at)
}

func (c *conn) resetAt(at time.Time) {
	if at.Before(c.broken) {
		c.broken = at
		c.wakeBy(at)
	}
}

// send puts a packet on its way, after a delay.
func (c *conn) send(p packet, delay time.Duration) {
	p.sent = time.Now()
	if p.arrives = c.owner.network.arrival(c.out, len(p.data)); p.arrives != never {
		p.arrives = p.arrives.Add(delay)
	}
	switch peer := c.peer; {
	case !peer.closed:
		peer.inbound, peer.inboundBytes = append(peer.inbound, p), peer.inboundBytes+len(p.data)
		peer.reader.wakeBy(peer.inbound[0].arrives)
	case p.data == nil:
	case !peer.owner.machine.on:
		peer.unanswered = true
	case p.arrives != never && !peer.out.isCut():
		c.resetAt(p.arrives.Add(c.owner.network.latency))
	}
}

func (c *conn) reroute() {
	cut, n := c.peer.out.isCut(), c.owner.network
	for i, p := range c.inbound {
		if cut && p.arrives.After(time.Now()) {
			c.inbound[i].arrives = never
		} else if !cut && p.arrives.Equal(never) {
			c.inbound[i].arrives = n.arrival(c.peer.out, len(p.data)).Add(n.untilRetransmission(p.sent))
			c.reader.wakeBy(c.inbound[i].arrives)
		}
	}
}

// obstacle returns the error for an operation that cannot go on.
func (c *conn) obstacle(op string, w *waiter) error {
	var err error
	switch now := time.Now(); {
	case c.closed:
		err = net.ErrClosed
	case !now.Before(w.deadline):
		err = os.ErrDeadlineExceeded
	case !now.Before(c.broken):
		err = os.NewSyscallError(op, syscall.ECONNRESET)
	default:
		return nil
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

func (c *conn) Read(buffer []byte) (read int, err error) {
	c.reader.turn <- struct{}{}
	defer func() { <-c.reader.turn }()
	mu := &c.owner.network.mu
	mu.Lock()
	defer mu.Unlock()
	for {
		if err := c.obstacle("read", &c.reader); err != nil || len(buffer) == 0 {
			return 0, err
		}
		now, next := time.Now(), c.broken
		switch read := c.take(buffer, now); {
		case read > 0:
			return read, nil
		case len(c.inbound) == 0:
		case c.inbound[0].arrives.After(now):
			next = slices.MinFunc([]time.Time{next, c.inbound[0].arrives}, time.Time.Compare)
		case c.inbound[0].reset:
			c.resetAt(now)
			continue
		default:
			return 0, io.EOF
		}
		c.reader.sleep(mu, next)
	}
}

// take moves the data that has arrived into the buffer.
func (c *conn) take(buffer []byte, now time.Time) (read int) {
	for read < len(buffer) && len(c.inbound) > 0 && c.inbound[0].data != nil && !c.inbound[0].arrives.After(now) {
		first := &c.inbound[0]
		count := copy(buffer[read:], first.data)
		if read, first.data = read+count, first.data[count:]; len(first.data) == 0 {
			c.inbound = slices.Delete(c.inbound, 0, 1)
		}
		c.inboundBytes -= count
		c.peer.writer.wakeBy(now)
	}
	return read
}

func (c *conn) Write(data []byte) (written int, err error) {
	c.writer.turn <- struct{}{}
	defer func() { <-c.writer.turn }()
	mu := &c.owner.network.mu
	mu.Lock()
	defer mu.Unlock()
	if *c.out.greeting == "" {
		*c.out.greeting = string(data[:min(len(data), greetingBytes)])
	}
	c.showToTaps(data)
	for {
		if err := c.obstacle("write", &c.writer); err != nil || written == len(data) {
			return written, err
		}
		if count := min(len(data)-written, window-c.peer.inboundBytes); count > 0 {
			c.send(packet{data: slices.Clone(data[written : written+count])}, 0)
			written += count
		} else {
			c.writer.sleep(mu, c.broken)
		}
	}
}

func (c *conn) Close() error {
	c.owner.network.mu.Lock()
	defer c.owner.network.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	c.close()
	return nil
}

// close ends the stream, with a reset if data was left unread.
func (c *conn) close() {
	if c.closed {
		return
	}
	c.send(packet{reset: c.inboundBytes > 0}, 0)
	c.closed, c.inbound, c.inboundBytes = true, nil, 0
	c.wakeBy(time.Now())
	c.peer.writer.wakeBy(time.Now())
	m := c.owner.machine
	m.conns = slices.DeleteFunc(m.conns, func(other *conn) bool { return other == c })
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.address) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.peer.address) }

func (c *conn) SetDeadline(at time.Time) error      { return c.setDeadline(at, &c.reader, &c.writer) }
func (c *conn) SetReadDeadline(at time.Time) error  { return c.setDeadline(at, &c.reader) }
func (c *conn) SetWriteDeadline(at time.Time) error { return c.setDeadline(at, &c.writer) }

func (c *conn) setDeadline(at time.Time, waiters ...*waiter) error {
	c.owner.network.mu.Lock()
	defer c.owner.network.mu.Unlock()
	if at.IsZero() {
		at = never
	}
	for _, w := range waiters {
		w.deadline = at
		w.wakeBy(at)
	}
	return nil
}
