package stream

import (
	"net"
	"time"
)

const (
	// IdleTimeout is how long either side lets a connection make no progress before it closes it. A
	// live follower interrupts many times within it, and a live leader answers each time.
	IdleTimeout = 15 * time.Second
	// deadlineSlack is added to each deadline, so that it need not be moved for every message.
	deadlineSlack = time.Second
)

// Deadline keeps a connection's deadline at least IdleTimeout after its last progress, so that a
// message may take any time as long as its bytes keep moving. It belongs to one goroutine.
type Deadline struct {
	Conn  net.Conn
	moved time.Time
}

// Extend notes progress.
func (d *Deadline) Extend(now time.Time) {
	if now.Sub(d.moved) >= deadlineSlack {
		d.moved = now
		_ = d.Conn.SetDeadline(now.Add(IdleTimeout + deadlineSlack))
	}
}
