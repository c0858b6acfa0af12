package stream

import (
	"sync"
	"sync/atomic"
	"time"
)

// Contacts records when bytes last arrived from each broker, on any of its connections.
type Contacts struct {
	started time.Time
	// byBroker maps a broker ID to an *atomic.Int64 that counts from started.
	byBroker sync.Map
}

// NewContacts returns Contacts that have heard from nobody.
func NewContacts() *Contacts { return &Contacts{started: time.Now()} }

// Recorder returns the function to call whenever bytes arrive from a broker.
func (c *Contacts) Recorder(broker int32) func(now time.Time) {
	found, _ := c.byBroker.LoadOrStore(broker, new(atomic.Int64))
	last := found.(*atomic.Int64)
	return func(now time.Time) { last.Store(int64(now.Sub(c.started))) }
}

// LastHeard returns the zero time for a broker that has never had a connection.
func (c *Contacts) LastHeard(broker int32) time.Time {
	if last, found := c.byBroker.Load(broker); found {
		return c.started.Add(time.Duration(last.(*atomic.Int64).Load()))
	}
	return time.Time{}
}
