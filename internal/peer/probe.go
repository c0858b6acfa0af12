package peer

import (
	"context"

	"github.com/ikada-io/ikada/internal/version"
)

// ProbeReply adds to what the handshake tells of a node.
type ProbeReply struct {
	Seeds []string `cbor:"1,keyasint,omitempty"`
	Leads bool     `cbor:"2,keyasint,omitempty"`
}

// Inspect probes an address without claiming to be any node, so the other side notes nothing.
// network is nil for TCP.
func Inspect(ctx context.Context, network Network, guard Guard, address string) (other Identity, reply ProbeReply, err error) {
	outsider := Port{options: Options{Guard: guard, Network: network}}
	outsider.self.Store(&Identity{Levels: Levels{Min: version.MinLevel, Max: version.MaxLevel}})
	other, err = outsider.ProbeAddress(ctx, address, struct{}{}, &reply)
	return other, reply, err
}
