// Package progress makes the deadline of a request and its reply follow their progress, so that a
// large message crosses a slow link while a silent peer is still noticed in time.
package progress

import (
	"net"
	"time"
)

const (
	// writeBytes is how much is written between two extensions of the deadline.
	writeBytes = 64 << 10
	// A write returns when its bytes are in the socket's buffer, and their further progress cannot be
	// seen. So up to maxBufferedBytes are given the time that they take at minBytesPerSecond.
	maxBufferedBytes  = 6 << 20
	minBytesPerSecond = 128 << 10
)

// Conn is the caller's end of a connection that carries requests and replies in turn. A read or a
// write fails once nothing has moved for the timeout. One goroutine at a time may use it.
type Conn struct {
	net.Conn
	timeout time.Duration
	// earliest is the last deadline that was set from outside.
	earliest time.Time
	// unanswered counts the bytes that have been written since the last were read.
	unanswered int
}

// NewConn takes over the deadlines of conn.
func NewConn(conn net.Conn, timeout time.Duration) *Conn { return &Conn{Conn: conn, timeout: timeout} }

// SetDeadline allows at least until the given time, with or without progress.
func (c *Conn) SetDeadline(earliest time.Time) error {
	c.earliest = earliest
	return nil
}

func (c *Conn) Read(into []byte) (int, error) {
	c.extend()
	n, err := c.Conn.Read(into)
	if n > 0 {
		c.unanswered = 0
	}
	return n, err
}

func (c *Conn) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		c.extend()
		var n int
		n, err = c.Conn.Write(data[written:min(written+writeBytes, len(data))])
		written, c.unanswered = written+n, min(c.unanswered+n, maxBufferedBytes)
	}
	return written, err
}

func (c *Conn) extend() {
	deadline := time.Now().Add(c.timeout + time.Duration(c.unanswered)*time.Second/minBytesPerSecond)
	if deadline.Before(c.earliest) {
		deadline = c.earliest
	}
	_ = c.Conn.SetDeadline(deadline) // The read or write that follows reports a closed connection.
}
