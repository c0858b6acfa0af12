// Package nonblock writes to a connection without waiting for its peer, for a goroutine that must
// not be held up by someone else's slow reader.
package nonblock

import (
	"net"
	"syscall"
)

// Writer writes to one connection, for one goroutine at a time.
type Writer interface {
	// TryWrite takes the first n bytes of data without waiting, and reports whether all of data has
	// been sent. If not, the caller must finish with the connection's Write of data[n:], even if that
	// is empty: the connection may be holding bytes back. That Write also reports any error.
	TryWrite(data []byte) (n int, sent bool)
}

// For returns the Writer of conn. If conn is neither a socket nor a Writer itself, the result never
// takes a byte.
func For(conn net.Conn) Writer {
	switch conn := conn.(type) {
	case Writer:
		return conn
	case syscall.Conn:
		if raw, err := conn.SyscallConn(); err == nil {
			w := &socketWriter{raw: raw}
			w.attempt = w.writeOnce
			return w
		}
	}
	return unsupported{}
}

type unsupported struct{}

func (unsupported) TryWrite([]byte) (int, bool) { return 0, false }

// socketWriter makes one write system call on a socket that the runtime has made non-blocking.
type socketWriter struct {
	raw syscall.RawConn

	// The callback, its argument and its result live here so that a write allocates nothing.
	attempt func(fd uintptr) bool
	data    []byte
	written int
}

func (w *socketWriter) TryWrite(data []byte) (int, bool) {
	w.data, w.written = data, 0
	err := w.raw.Write(w.attempt)
	w.data = nil
	return w.written, err == nil && w.written == len(data)
}

// writeOnce always reports that it is done, so that the runtime never waits for room in the socket.
func (w *socketWriter) writeOnce(fd uintptr) (done bool) {
	n, _ := syscall.Write(int(fd), w.data)
	w.written = max(n, 0)
	return true
}
