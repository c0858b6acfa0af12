package peer

import (
	"context"
	"sync"

	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/notify"
)

// A node's own traffic takes a few connections for each other node, and descriptors are set aside for
// those. But a call that is made for a client takes a connection too, and there may be as many of them
// as clients. Such calls wait their turn, so that they stay within the budget's share for calls.

// callsPerNode is how many connections of one stream may carry clients' calls to one node. The share
// covers three such streams, Controller, Transactions and ShareGroups, each in both directions.
func (p *Port) callsPerNode() int {
	account := p.options.Descriptors
	return max(2, account.Shares().Calls/(6*account.Nodes()))
}

// callLimit counts the calls in flight on one stream, by node. The zero value is ready.
type callLimit struct {
	ended notify.Signal

	mu       sync.Mutex
	inFlight map[ids.NodeID]int
}

// begin waits until there are fewer than limit calls to the node. Unless it fails, end must follow.
func (c *callLimit) begin(ctx context.Context, node ids.NodeID, limit int) error {
	if c.tryBegin(node, limit) {
		return nil
	}
	return notify.Until(ctx, c.ended.Next, func() bool { return c.tryBegin(node, limit) })
}

func (c *callLimit) tryBegin(node ids.NodeID, limit int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inFlight[node] >= limit {
		return false
	}
	if c.inFlight == nil {
		c.inFlight = map[ids.NodeID]int{}
	}
	c.inFlight[node]++
	return true
}

func (c *callLimit) end(node ids.NodeID) {
	c.mu.Lock()
	if c.inFlight[node]--; c.inFlight[node] == 0 {
		delete(c.inFlight, node)
	}
	c.mu.Unlock()
	c.ended.Raise()
}

// CallForClient is Call for a request that a client has caused. It waits while too many others to the
// same node are in flight. The node's own calls never wait behind these.
func (p *Port) CallForClient(ctx context.Context, node ids.NodeID, stream Stream, request, reply any) error {
	if err := p.clientCalls.begin(ctx, node, p.callsPerNode()); err != nil {
		return err
	}
	defer p.clientCalls.end(node)
	return p.Call(ctx, node, stream, request, reply)
}
