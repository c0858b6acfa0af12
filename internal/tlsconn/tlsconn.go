// Package tlsconn is TLS for connections that carry large frames.
package tlsconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"sync"
)

// stride is how much is encrypted for one system call. The library would make one for each 16 KiB.
const stride = 128 << 10

var buffers = sync.Pool{New: func() any { return new(make([]byte, 0, stride+stride/64)) }}

// Conn is a TLS connection. Its handshake must be complete before the first Write.
type Conn struct {
	*tls.Conn
	socket  *gatherer
	writing sync.Mutex
}

// Accept completes a server's handshake, in which the client may send about limit bytes. The
// library would buffer 256 KiB for anyone.
func Accept(ctx context.Context, socket net.Conn, config *tls.Config, limit int) (*Conn, error) {
	c := wrap(tls.Server, socket, config)
	c.socket.readable = int64(limit)
	err := c.HandshakeContext(ctx)
	c.socket.readable = math.MaxInt64
	return c, err
}

// Client is as in crypto/tls.
func Client(socket net.Conn, config *tls.Config) *Conn { return wrap(tls.Client, socket, config) }

func wrap(side func(net.Conn, *tls.Config) *tls.Conn, socket net.Conn, config *tls.Config) *Conn {
	g := &gatherer{Conn: socket, readable: math.MaxInt64}
	return &Conn{Conn: side(g, config), socket: g}
}

func (c *Conn) Write(data []byte) (written int, err error) {
	const oneRecord = 16 << 10
	c.writing.Lock()
	defer c.writing.Unlock()
	if len(data) <= oneRecord {
		return c.Conn.Write(data)
	}
	for written < len(data) {
		c.socket.hold()
		n, err := c.Conn.Write(data[written:min(len(data), written+stride)])
		if err = cmp.Or(c.socket.flush(), err); err != nil {
			// Records that were numbered and never sent leave nothing to continue.
			_ = c.Close()
			return written, err
		}
		written += n
	}
	return written, nil
}

// Close sends no farewell, which could wait for a peer that has stopped reading. Frames carry
// their lengths, so a cut is noticed without it.
func (c *Conn) Close() error { return c.socket.Close() }

// gatherer collects records between hold and flush. The reading goroutine writes some too, such as alerts.
type gatherer struct {
	net.Conn
	readable int64

	mu   sync.Mutex
	held *[]byte
}

var errLongHandshake = errors.New("the client's handshake is too long")

func (g *gatherer) Read(into []byte) (int, error) {
	if g.readable <= 0 {
		return 0, errLongHandshake
	}
	n, err := g.Conn.Read(into)
	g.readable -= int64(n)
	return n, err
}

func (g *gatherer) hold() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = buffers.Get().(*[]byte)
}

func (g *gatherer) Write(record []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held == nil {
		return g.Conn.Write(record)
	}
	*g.held = append(*g.held, record...)
	return len(record), nil
}

func (g *gatherer) flush() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, err := g.Conn.Write(*g.held)
	*g.held = (*g.held)[:0]
	buffers.Put(g.held)
	g.held = nil
	return err
}
