package wire

import (
	"errors"
	"os"
	"time"
)

// watchDelay is how long a request runs before its disconnectWatch starts. It is longer than the usual
// fetch.max.wait.ms, so most requests pay only for a timer.
const watchDelay = time.Second

// disconnectWatch notices that a client has gone while the reading goroutine is blocked in one of its
// requests. It cannot see past requests that the client sent before it went.
type disconnectWatch struct {
	socket       socket
	onDisconnect func()

	timer *time.Timer
	done  chan struct{}
}

// start begins a watch. The socket must not be read until stop.
func (w *disconnectWatch) start() {
	if w.timer == nil {
		w.done = make(chan struct{}, 1)
		w.timer = time.AfterFunc(watchDelay, w.watch)
		return
	}
	w.timer.Reset(watchDelay)
}

// stop ends the watch. It reports whether that overwrote the socket's read deadline.
func (w *disconnectWatch) stop() bool {
	if w.timer.Stop() {
		return false
	}
	_ = w.socket.SetReadDeadline(longAgo)
	<-w.done
	return true
}

func (w *disconnectWatch) watch() {
	if err := awaitInput(w.socket); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		w.onDisconnect()
	}
	w.done <- struct{}{}
}
