// Package tlsconn wraps crypto/tls for connections that carry large frames. A Conn sends many TLS records
// with one system call, bounds what an unauthenticated client can send in its handshake, and
// closes without waiting for the other side.
package tlsconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"sync"

	"github.com/ikada-io/ikada/internal/nonblock"
)

// writeChunkBytes is how much data is encrypted for one system call. crypto/tls would make a call for every
// record of 16 KiB.
const writeChunkBytes = 128 << 10

var buffers = sync.Pool{New: func() any { return new(make([]byte, 0, writeChunkBytes+writeChunkBytes/64)) }}

// Conn is a TLS connection. Its handshake must be complete before the first Write.
type Conn struct {
	*tls.Conn
	socket  *bufferedSocket
	writing sync.Mutex
	// backlogged means that TryWrite has left records in the socket's buffer. It is guarded by writing.
	backlogged bool
}

// Accept completes a server's handshake, in which the client may send about limit bytes. crypto/tls alone
// would buffer 256 KiB for anyone who connects.
func Accept(ctx context.Context, socket net.Conn, config *tls.Config, limit int) (*Conn, error) {
	c := wrap(tls.Server, socket, config)
	c.socket.readable = int64(limit)
	err := c.HandshakeContext(ctx)
	c.socket.readable = math.MaxInt64
	return c, err
}

// Client returns the client's side of a connection, as tls.Client does. It does not start the handshake.
func Client(socket net.Conn, config *tls.Config) *Conn { return wrap(tls.Client, socket, config) }

func wrap(side func(net.Conn, *tls.Config) *tls.Conn, socket net.Conn, config *tls.Config) *Conn {
	buffered := &bufferedSocket{Conn: socket, nonblocking: nonblock.For(socket), readable: math.MaxInt64}
	return &Conn{Conn: side(buffered, config), socket: buffered}
}

// Write encrypts and sends data, with one system call for each writeChunkBytes.
func (c *Conn) Write(data []byte) (written int, err error) {
	const oneRecord = 16 << 10
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.flushBacklog(); err != nil {
		return 0, err
	}
	if len(data) <= oneRecord {
		return c.Conn.Write(data)
	}
	for written < len(data) {
		c.socket.startBuffering()
		n, err := c.Conn.Write(data[written:min(len(data), written+writeChunkBytes)])
		if err = cmp.Or(c.socket.flush(), err); err != nil {
			// TLS numbers its records, so the connection cannot go on after some were lost.
			_ = c.Close()
			return written, err
		}
		written += n
	}
	return written, nil
}

// Close closes the socket without sending TLS's close_notify alert, which could wait for a peer that has
// stopped reading. Every frame carries its length, so the peer notices a truncated one anyway.
func (c *Conn) Close() error { return c.socket.Close() }

// bufferedSocket is the socket underneath a Conn. Between startBuffering and flush it collects the TLS records
// that are written to it. It needs a lock because reading can write records too, such as alerts.
type bufferedSocket struct {
	net.Conn
	nonblocking nonblock.Writer
	// readable is how many more bytes may be read. It is limited only during a server's handshake.
	readable int64

	mu     sync.Mutex
	buffer *[]byte
}

var errLongHandshake = errors.New("the client's handshake is too long")

func (s *bufferedSocket) Read(into []byte) (int, error) {
	if s.readable <= 0 {
		return 0, errLongHandshake
	}
	n, err := s.Conn.Read(into)
	s.readable -= int64(n)
	return n, err
}

func (s *bufferedSocket) startBuffering() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffer = buffers.Get().(*[]byte)
}

func (s *bufferedSocket) Write(record []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buffer == nil {
		return s.Conn.Write(record)
	}
	*s.buffer = append(*s.buffer, record...)
	return len(record), nil
}

func (s *bufferedSocket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.Conn.Write(*s.buffer)
	*s.buffer = (*s.buffer)[:0]
	buffers.Put(s.buffer)
	s.buffer = nil
	return err
}
