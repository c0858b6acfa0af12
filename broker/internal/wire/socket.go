package wire

import (
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

// socket is a client's connection below any TLS: a *net.TCPConn, which packages inbuf and zerocopy
// have fast paths for, or else a *portableSocket.
type socket interface {
	net.Conn
	// CloseRead ends current and later reads with io.EOF, while responses can still be written.
	CloseRead() error
}

func newSocket(conn net.Conn) socket {
	if tcp, ok := conn.(*net.TCPConn); ok {
		return tcp
	}
	return &portableSocket{Conn: conn}
}

// awaitInput blocks until s has a byte to read, which it leaves there, or until a read would fail.
func awaitInput(s socket) error {
	if portable, ok := s.(*portableSocket); ok {
		return portable.peek()
	}
	raw, err := s.(*net.TCPConn).SyscallConn()
	if err != nil {
		return err
	}
	closed := false
	err = raw.Read(func(fd uintptr) bool {
		n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		again := errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR)
		closed = !again && n <= 0
		return !again
	})
	if closed {
		return io.EOF
	}
	return err
}

// longAgo is a deadline that interrupts a read at once.
var longAgo = time.Unix(1, 0)

// portableSocket gives any net.Conn the two things that the kernel does for TCP: closing only the
// reading side, and looking at input without consuming it. Only one goroutine may read at a time.
type portableSocket struct {
	net.Conn
	peeked    [1]byte
	hasPeeked bool

	mu         sync.Mutex // orders CloseRead and changes of the read deadline
	readClosed bool
}

func (s *portableSocket) Read(into []byte) (int, error) {
	if s.hasPeeked && len(into) > 0 {
		into[0], s.hasPeeked = s.peeked[0], false
		return 1, nil
	}
	n, err := s.Conn.Read(into)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.readClosed {
			err = io.EOF
		}
	}
	return n, err
}

func (s *portableSocket) peek() error {
	_, err := io.ReadFull(s, s.peeked[:])
	s.hasPeeked = err == nil
	return err
}

func (s *portableSocket) CloseRead() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readClosed = true
	return s.Conn.SetReadDeadline(longAgo)
}

func (s *portableSocket) SetReadDeadline(deadline time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readClosed {
		return nil
	}
	return s.Conn.SetReadDeadline(deadline)
}

func (s *portableSocket) SetDeadline(deadline time.Time) error {
	return errors.Join(s.SetReadDeadline(deadline), s.SetWriteDeadline(deadline))
}
