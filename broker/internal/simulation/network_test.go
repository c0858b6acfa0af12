package simulation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// quorumHost is the controller's address in the network. Each broker's address is its ID.
const quorumHost int32 = 0

type route struct{ from, to int32 }

// network carries the followers' connections and the messages to and from the controller.
type network struct {
	*clock
	cut    map[route]int // how many faults cut each route
	paused map[int32]bool
	// stalls, losses and copies are the chances that a message is slow, lost or delivered again.
	stalls, losses, copies float64
	conns                  []*simConn
	dialled                int
}

func (n *network) latency() time.Duration {
	if n.chance(n.stalls) {
		return n.upTo(oneOf(n.clock, 50*time.Millisecond, 500*time.Millisecond, 5*time.Second))
	}
	return n.upTo(2 * time.Millisecond)
}

func (n *network) open(r route) bool { return n.cut[r] == 0 && !n.paused[r.from] && !n.paused[r.to] }

// stream delivers exactly once, as TCP does, waiting for as long as the route is cut.
func (n *network) stream(r route, deliver func()) {
	n.after(n.latency(), func() { n.when(func() bool { return n.open(r) }, deliver) })
}

// message delivers zero, one or two times. The second copy may arrive long after its sender has died.
func (n *network) message(r route, deliver func()) {
	if n.cut[r] == 0 && !n.chance(n.losses) {
		n.stream(r, deliver)
	}
	if n.chance(n.copies) {
		n.after(n.upTo(10*time.Second), func() { n.stream(r, deliver) })
	}
}

// expireDeadlines fails the connections whose deadline has passed. It runs once a second, in place of a
// timer on each connection.
func (n *network) expireDeadlines() bool {
	n.conns = filter(n.conns, func(c *simConn) bool { return c.failure() == nil })
	for _, c := range n.conns {
		c.mu.Lock()
		expired := !c.deadline.IsZero() && time.Now().After(c.deadline)
		c.mu.Unlock()
		if expired {
			n.after(0, func() { c.fail(os.ErrDeadlineExceeded) })
		}
	}
	return true
}

// simConn is one end of a connection. What a process writes during a step leaves as one segment.
type simConn struct {
	net.Conn // nil: replication needs no other method
	owner    *simProcess
	peer     *simConn
	name     string
	readable chan struct{}
	inFlight [][]byte // a nil segment closes the connection

	mu                 sync.Mutex
	received, unsent   []byte
	err                error
	closed, flushOwing bool
	deadline           time.Time
}

func (n *network) connect(follower, leader *simProcess) (near, far *simConn) {
	end := func(owner *simProcess) *simConn {
		n.dialled++
		c := &simConn{owner: owner, name: fmt.Sprintf("conn %06d", n.dialled), readable: make(chan struct{}, 1)}
		n.conns = append(n.conns, c)
		return c
	}
	near, far = end(follower), end(leader)
	near.peer, far.peer = far, near
	return near, far
}

func (c *simConn) Read(into []byte) (int, error) {
	for {
		c.mu.Lock()
		count, err := copy(into, c.received), c.err
		c.received = c.received[count:]
		c.mu.Unlock()
		if count > 0 {
			return count, nil
		}
		if err != nil {
			return 0, err
		}
		select {
		case <-c.readable:
		case <-c.owner.ctx.Done():
			return 0, net.ErrClosed
		}
	}
}

func (c *simConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, net.ErrClosed
	}
	c.unsent = append(c.unsent, data...)
	c.oweFlush()
	return len(data), nil
}

// Close drops what was written in the same step, because whether a goroutine wrote it before the close
// depends on Go's scheduling.
func (c *simConn) Close() error {
	c.mu.Lock()
	if !c.closed {
		c.closed, c.unsent, c.received = true, nil, nil
		c.oweFlush()
	}
	c.mu.Unlock()
	c.fail(net.ErrClosed)
	return nil
}

func (c *simConn) SetDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
	return nil
}

func (c *simConn) oweFlush() {
	if !c.flushOwing {
		c.flushOwing = true
		c.owner.post(c.name, c.flush)
	}
}

func (c *simConn) flush() {
	c.mu.Lock()
	segment := c.unsent
	c.unsent, c.flushOwing = nil, false
	c.mu.Unlock()
	if c.owner.silent || segment != nil && c.owner.doomed.Load() {
		return
	}
	if c.inFlight = append(c.inFlight, segment); len(c.inFlight) == 1 {
		c.sendNext()
	}
}

func (c *simConn) sendNext() {
	c.owner.stream(route{c.owner.id, c.peer.owner.id}, func() {
		segment, far := c.inFlight[0], c.peer
		if c.inFlight = c.inFlight[1:]; len(c.inFlight) > 0 {
			c.sendNext()
		}
		switch {
		case segment == nil:
			far.fail(io.EOF)
		case far.owner.silent && far.owner.process != nil: // the machine is back, and knows no such connection
			c.fail(io.ErrUnexpectedEOF)
		case far.failure() == nil:
			far.mu.Lock()
			far.received = append(far.received, segment...)
			far.mu.Unlock()
			far.wake()
		}
	})
}

func (c *simConn) fail(err error) {
	c.mu.Lock()
	if c.err == nil {
		c.err = err
	}
	c.mu.Unlock()
	c.wake()
}

func (c *simConn) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

func (c *simConn) wake() {
	select {
	case c.readable <- struct{}{}:
	default:
	}
}

func (p *simProcess) DialLeader(ctx context.Context, node metadata.NodeID, stream peer.Stream) (net.Conn, error) {
	dialled := make(chan *simConn, 1)
	p.ask("dial "+string(node), func() {
		if ctx.Err() != nil {
			return
		}
		target := p.nodes[node]
		p.stream(route{p.id, target.id}, func() {
			leader := target.process
			if ctx.Err() != nil || leader == nil || target.node != node || !leader.joined {
				p.after(p.upTo(200*time.Millisecond), func() { dialled <- nil })
				return
			}
			near, far := p.connect(p, leader)
			leader.tasks.Go(func() { leader.manager.ServeFollower(far, stream) })
			dialled <- near
		})
	})
	select {
	case conn := <-dialled:
		if conn != nil {
			return conn, nil
		}
		return nil, errors.New("connection refused")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
