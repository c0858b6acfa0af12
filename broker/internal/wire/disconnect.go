package wire

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

// watchDelay is longer than a usual long poll, so most requests never start the watch.
const watchDelay = time.Second

// disconnectWatch notices a client that goes away while its request blocks the reading goroutine.
type disconnectWatch struct {
	socket *net.TCPConn
	report func()

	timer *time.Timer
	done  chan struct{}
}

func (w *disconnectWatch) start() {
	if w.timer == nil {
		w.done = make(chan struct{}, 1)
		w.timer = time.AfterFunc(watchDelay, w.watch)
		return
	}
	w.timer.Reset(watchDelay)
}

// stop reports whether it had to use up the socket's read deadline.
func (w *disconnectWatch) stop() bool {
	if w.timer.Stop() {
		return false
	}
	_ = w.socket.SetReadDeadline(time.Unix(1, 0))
	<-w.done
	return true
}

func (w *disconnectWatch) watch() {
	defer func() { w.done <- struct{}{} }()
	raw, err := w.socket.SyscallConn()
	gone := false
	if err == nil {
		err = raw.Read(func(fd uintptr) bool {
			n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
			again := errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR)
			gone = !again && n <= 0
			return !again
		})
	}
	if gone || err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		w.report()
	}
}
