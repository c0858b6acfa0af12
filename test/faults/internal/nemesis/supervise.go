package nemesis

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// errorExit is the exit code of a broker that stops because of an error, as opposed to a panic or a signal.
const errorExit = 1

// supervise returns a Violation if a broker has exited by itself. Only a disk without any space justifies that.
func (n *Nemesis) supervise() error {
	for _, b := range n.cluster.Brokers() {
		if !n.down[b] && !b.Running() && !n.mayStop[b] {
			return &Violation{"a broker ended by itself", b.String()}
		}
	}
	return nil
}

// restartStopped starts the brokers that have stopped for want of space after a second, as a service manager would.
func (n *Nemesis) restartStopped() error {
	for _, b := range n.cluster.Brokers() {
		if !n.mayStop[b] || n.down[b] || b.Running() {
			continue
		}
		if !stoppedForSpace(b) {
			return &Violation{"a broker ended by itself", fmt.Sprintf("%s, and not for want of space", b)}
		}
		n.note("(stopped for want of space)", brokers{b}.String())
		n.down[b] = true
		delete(n.paused, b)
		n.undos = append(n.undos, undo{time.Now().Add(time.Second), func() error { return n.launch(b) }})
	}
	return nil
}

// stoppedWithError reports whether a broker that has exited did so with an error.
func stoppedWithError(b *harness.Broker) bool {
	code, err := b.WaitExit(context.Background())
	return err == nil && code == errorExit
}

// stoppedForSpace reports whether a broker that has exited did so because a write found no space.
func stoppedForSpace(b *harness.Broker) bool {
	return strings.Contains(b.LatestLog(), syscall.ENOSPC.Error()) && stoppedWithError(b)
}
