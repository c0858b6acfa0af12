package peer

import (
	"context"

	"github.com/ikada-io/ikada/internal/version"
)

// ProbeReply adds to what the handshake tells of a node.
type ProbeReply struct {
	Seeds        []string `cbor:"1,keyasint,omitempty"`
	IsController bool     `cbor:"2,keyasint,omitempty"`
}

// ProbeAnonymously probes an address without claiming to be any node, so the other side notes nothing.
// network is nil for TCP.
func ProbeAnonymously(ctx context.Context, network Network, authenticator Authenticator, address string) (other Identity, reply ProbeReply, err error) {
	outsider := Port{options: Options{Authenticator: authenticator, Network: network}}
	outsider.self.Store(&Identity{Levels: Levels{Min: version.MinLevel, Max: version.MaxLevel}})
	other, err = outsider.ProbeAddress(ctx, address, struct{}{}, &reply)
	return other, reply, err
}
