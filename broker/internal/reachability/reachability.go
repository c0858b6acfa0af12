// Package reachability tells a machine that has lost its power or its network from a broker that is only slow.
//
// A late heartbeat alone could mean either. But the kernel of a busy or paused broker still accepts a TCP
// connection, and its peers still get its replication traffic. So a node counts as unreachable, well before its
// session would end, only if several brokers have heard nothing from it and none of them can connect to it.
// A wrong verdict costs a needless change of leaders, and never a committed record.
package reachability

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// These are parts of the session timeout, so that an operator who raises that to ride out outages raises them too.
const (
	// A node is silent once nothing has come from it for 1/silenceParts. That is longer than the pauses of an
	// idle replication connection.
	silenceParts = 4
	// Attempts to connect are given at least 1/connectParts.
	connectParts = 6
	// tickParts sets how often a check looks for an answer.
	tickParts = 60
)

// connectAttempts are spread over the first half of their time, because TCP repeats a lost one only after a second.
const connectAttempts = 3

// Checker finds out whether other nodes are unreachable. Every exported field is required.
type Checker struct {
	Port           *peer.Port
	SessionTimeout time.Duration
	// LastHeard returns when this node last received anything from another, as far as it knows, or the zero time.
	LastHeard func(metadata.NodeID) time.Time

	// found is the verdict that Remember has kept, or nil.
	found atomic.Pointer[verdict]
}

type verdict struct {
	node metadata.NodeID
	at   time.Time
}

// Request asks a witness to check on a node.
type Request struct {
	Node metadata.NodeID `cbor:"1,keyasint"`
}

// Response is what the witness has found.
type Response struct {
	Unreachable bool `cbor:"1,keyasint,omitempty"`
}

// Serve lets other nodes use this one as a witness. The port must not be open yet.
func (c *Checker) Serve() {
	peer.Serve(c.Port, peer.Reachability, func(ctx context.Context, request Request) Response {
		return Response{c.isUnreachableFromHere(ctx, request.Node)}
	})
}

// Remember lets a voter that replaces an unreachable controller fence that broker without a second check: the next
// call of IsUnreachable for it returns true at once, if it comes soon.
func (c *Checker) Remember(node metadata.NodeID) { c.found.Store(&verdict{node, time.Now()}) }

// IsUnreachable reports whether this node and the needed number of witnesses find a node unreachable, before any
// witness has reached it. A witness that does not answer counts for neither side.
func (c *Checker) IsUnreachable(ctx context.Context, node metadata.NodeID, witnesses []metadata.NodeID, needed int) bool {
	if v := c.found.Load(); v != nil && v.node == node && c.found.CompareAndSwap(v, nil) &&
		time.Since(v.at) < c.SessionTimeout/connectParts && c.LastHeard(node).Before(v.at) {
		return true
	}
	if needed < 1 || len(witnesses) < needed {
		return false
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithTimeout(ctx, c.SessionTimeout)
	defer cancel()
	here, elsewhere := make(chan bool, 1), make(chan bool, len(witnesses))
	calls.Go(func() { here <- c.isUnreachableFromHere(ctx, node) })
	for _, witness := range witnesses {
		calls.Go(func() {
			var response Response
			if c.Port.Call(ctx, witness, peer.Reachability, Request{node}, &response) == nil {
				elsewhere <- response.Unreachable
			}
		})
	}
	for unreachable := true; unreachable; {
		if here == nil && needed <= 0 {
			return true
		}
		select {
		case unreachable = <-here:
			here = nil
		case unreachable = <-elsewhere:
			needed--
		case <-ctx.Done():
			return false
		}
	}
	return false
}

// isUnreachableFromHere returns false as soon as the node shows any sign of life. It counts only the time in which
// this process was running, since answers may be waiting unread after a pause.
func (c *Checker) isUnreachableFromHere(ctx context.Context, node metadata.NodeID) bool {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // An attempt that connects calls it too.

	// Whatever has been heard before counts from then, and a distant node gets more time.
	began, tick := time.Now(), c.SessionTimeout/tickParts
	connectTime := max(c.SessionTimeout/connectParts, 3*c.Port.ConnectTime(node))
	wait := max(connectTime, c.SessionTimeout/silenceParts-max(0, began.Sub(c.LastHeard(node))))
	for waited, started, last := time.Duration(0), 0, began; waited < wait; {
		if started < connectAttempts && waited >= time.Duration(started)*connectTime/(2*(connectAttempts-1)) {
			started++
			attempts.Go(func() {
				if c.Port.Connect(ctx, node) == nil {
					cancel()
				}
			})
		}
		if !notify.Sleep(ctx, tick, nil) || c.LastHeard(node).After(began) {
			return false
		}
		now := time.Now()
		waited, last = waited+min(now.Sub(last), 2*tick), now
	}
	return ctx.Err() == nil
}
