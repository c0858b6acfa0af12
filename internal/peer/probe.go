package peer

import (
	"context"
	"time"

	"github.com/ikada-io/ikada/internal/env"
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

// ProbeAnonymously probes an address without a Port. The caller claims no node ID and no cluster,
// so the other side records nothing about it.
func ProbeAnonymously(ctx context.Context, network env.Network, authenticator Authenticator, address string) (other Identity, reply ProbeReply, err error) {
	outsider := Port{options: Options{Authenticator: authenticator, Network: network}, opened: make(chan struct{})}
	close(outsider.opened)
	outsider.self.Store(&Identity{Levels: Levels{Min: version.MinLevel, Max: version.MaxLevel}})
	other, err = outsider.ProbeAddress(ctx, address, struct{}{}, &reply)
	return other, reply, err
}
