package membership

import (
	"context"
	"net"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// Dialer opens connections to other nodes' cluster ports.
type Dialer struct{ port *peer.Port }

// Dial opens an unbuffered connection: one of the streams that Options.Serve adds, or a replication stream, which the
// other node passes to its Options.ServeFollower.
func (d Dialer) Dial(ctx context.Context, node metadata.NodeID, stream peer.Stream) (net.Conn, error) {
	return d.port.Dial(ctx, node, stream)
}
