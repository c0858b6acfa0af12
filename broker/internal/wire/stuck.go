package wire

import (
	"sync/atomic"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// busyTime says since when one of a connection's goroutines has been working on a request.
type busyTime struct {
	// since is counted from the start of the Server, and is 0 between requests.
	since atomic.Int64
}

func (m *busyTime) begin(s *Server) { m.since.Store(int64(time.Since(s.started)) + 1) }
func (m *busyTime) end()            { m.since.Store(0) }

func (m *busyTime) beganBefore(limit time.Duration) bool {
	since := m.since.Load()
	return since != 0 && since <= int64(limit)
}

// Park implements notify.Parker for the request that the reading goroutine runs.
func (c *connection) Park() <-chan struct{} {
	c.reading.end()
	return c.recheck
}

// Unpark implements notify.Parker.
func (c *connection) Unpark() { c.reading.begin(c.server) }

// CloseStuck closes the connections on which one request has been running for at least age, and returns
// their number. A request that waits for a hung disk cannot be ended or answered, so that is the only way
// to send its client to another broker before the client's own timeout. The time for which a request is
// parked does not count, and every parked request is asked to look again.
func (s *Server) CloseStuck(age time.Duration) (closed int) {
	limit := time.Since(s.started) - age
	for key, stopAnswering := range s.open.Range {
		if c := key.(*connection); c.reading.beganBefore(limit) || c.writing.beganBefore(limit) {
			s.open.Delete(c)
			stopAnswering.(func())()
			closed++
		} else {
			notify.Poke(c.recheck)
		}
	}
	return closed
}
