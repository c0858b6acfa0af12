package broker

import (
	"context"
	"net"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

func (s *server) serveFollower(conn net.Conn) {
	if s.hasJoined() {
		s.replicas.ServeFollower(conn)
	}
	_ = conn.Close()
}

func (s *server) serveStreams(port *peer.Port) {
	port.Handle(peer.Tunnel, func(ctx context.Context, conn net.Conn, _ peer.Identity) {
		if s.hasJoined() {
			_ = tunnel.Serve(ctx, conn, api.Versions(), s.service.OpenTunnel) // every tunnel ends in an error
		}
	})
	controller.ServeLeadershipTransfers(port, func(ctx context.Context, version uint64, requests []metadata.LeadershipTransfer) []metadata.PreparedTransfer {
		if !s.hasJoined() {
			return nil
		}
		return s.replicas.PrepareLeadershipTransfers(ctx, version, requests)
	})
	s.calls = port.Pool(peer.Transactions)
	peer.ServeMany(port, peer.Transactions, func(ctx context.Context, request txn.PeerRequest) txn.PeerReply {
		if !s.hasJoined() {
			return txn.PeerReply{}
		}
		return s.transactions.HandlePeerRequest(ctx, request)
	})
}

func (s *server) logEnds(keys []metadata.TopicIDPartition) (int64, []metadata.LogEnd) {
	if !s.hasJoined() {
		return 0, nil
	}
	return s.self.Epoch, s.replicas.LogEnds(keys)
}

func (s *server) logSizes() (sizes []client.LogSize) {
	for _, log := range s.logs.Logs() {
		sizes = append(sizes, client.LogSize{Key: keyOf(log), Bytes: log.Size()})
	}
	return sizes
}
