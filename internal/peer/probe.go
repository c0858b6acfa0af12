package peer

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/version"
)

// ProbeTimeout is how long a node waits for the answer to a probe or a ping.
const ProbeTimeout = time.Second

// ProbeReply is a node's answer on the Probe stream. The handshake has already given its Identity.
type ProbeReply struct {
	// Seeds is the node's sorted cluster.join list.
	Seeds        []string `cbor:"1,keyasint,omitempty"`
	IsController bool     `cbor:"2,keyasint,omitempty"`
}

// Connect opens a TCP connection to a node's address and closes it again. It has no handshake, so it succeeds
// even if the node's process does not run just now.
func (p *Port) Connect(ctx context.Context, node ids.NodeID) error {
	socket, err := p.connect(ctx, p.options.AddressBook.Address(node))
	if err == nil {
		_ = socket.Close() // Nothing was written.
	}
	return err
}

// ConnectTime returns how long the last TCP connection to a node took, which is about one round trip, or 0.
func (p *Port) ConnectTime(node ids.NodeID) time.Duration {
	found, _ := p.connectTimes.Load(p.options.AddressBook.Address(node))
	took, _ := found.(time.Duration)
	return took
}

// ProbeAnonymously probes an address without a Port. The caller claims no node ID and no cluster,
// so the other side records nothing about it.
func ProbeAnonymously(ctx context.Context, network env.Network, authenticator Authenticator, address string) (other Identity, reply ProbeReply, err error) {
	outsider := Port{options: Options{Authenticator: authenticator, Network: network}, opened: make(chan struct{})}
	close(outsider.opened)
	outsider.self.Store(&Identity{Levels: Levels{Min: version.MinLevel, Max: version.MaxLevel}})
	other, err = outsider.ProbeAddress(ctx, address, struct{}{}, &reply)
	return other, reply, err
}

// Ping checks that a node is reachable, by completing a handshake with it.
func (p *Port) Ping(ctx context.Context, node ids.NodeID) error {
	conn, err := p.Dial(ctx, node, Probe)
	if err != nil {
		return err
	}
	return conn.Close()
}

// IsDown reports whether a node is certainly not running at its address, because nothing listens
// there or another node does. A timeout proves nothing, and gives false.
func (p *Port) IsDown(ctx context.Context, node ids.NodeID) bool {
	// A dying process may close its listener a moment after its connections.
	backoff := notify.Backoff{Limit: time.Second}
	for range 6 {
		err := p.Ping(ctx, node)
		if refused, ok := errors.AsType[*RefusedError](err); ok {
			return refused.By.Node != node
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			return true
		}
		if err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrSecret) || !backoff.Wait(ctx, nil) {
			break
		}
	}
	return false
}
