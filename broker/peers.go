package broker

import (
	"context"
	"net"
	"time"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/backup"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/broker/internal/laghistory"
	"github.com/ikada-io/ikada/broker/internal/link"
	"github.com/ikada-io/ikada/broker/internal/repair"
	"github.com/ikada-io/ikada/broker/internal/share"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// This file answers other brokers on the cluster port. The port opens before the broker has joined,
// and until then each call gets an empty answer, which the caller retries.

func (s *server) serveFollower(conn net.Conn, stream peer.Stream) {
	if services := s.joined.Load(); services != nil {
		services.replicas.ServeFollower(conn, stream)
	}
	_ = conn.Close()
}

// onceJoined returns a handler that calls answer, or gives the reply early while the broker has not joined.
func onceJoined[Request, Reply any](s *server, early Reply, answer func(context.Context, *services, Request) Reply) func(context.Context, Request) Reply {
	return func(ctx context.Context, request Request) Reply {
		if services := s.joined.Load(); services != nil {
			return answer(ctx, services, request)
		}
		return early
	}
}

func (s *server) serveStreams(port *peer.Port) {
	port.Handle(peer.Tunnel, func(ctx context.Context, conn net.Conn, _ peer.Identity) {
		if services := s.joined.Load(); services != nil {
			_ = tunnel.Serve(ctx, conn, api.Versions(), services.handlers.OpenTunnel) // Every tunnel ends in an error.
		}
	})
	controller.ServeLeadershipTransfers(port, func(ctx context.Context, version uint64, requests []metadata.LeadershipTransfer) []metadata.PreparedTransfer {
		services := s.joined.Load()
		if services == nil {
			return nil
		}
		return services.replicas.PrepareLeadershipTransfers(ctx, version, requests)
	})
	s.callReplica = func(ctx context.Context, node metadata.NodeID, request repair.PeerRequest, reply *repair.PeerReply) error {
		return port.Call(ctx, node, peer.SoundBatches, request, reply)
	}
	peer.Serve(port, peer.SoundBatches, onceJoined(s, repair.PeerReply{}, func(_ context.Context, services *services, request repair.PeerRequest) repair.PeerReply {
		return services.repairs.HandlePeerRequest(request)
	}))
	s.callLinks = func(ctx context.Context, node metadata.NodeID, request link.PeerRequest, reply *link.PeerReply) error {
		return port.CallForClient(ctx, node, peer.Links, request, reply)
	}
	peer.Serve(port, peer.Links, onceJoined(s, link.NotStarted(), func(ctx context.Context, services *services, request link.PeerRequest) link.PeerReply {
		return services.links.HandlePeerRequest(ctx, request)
	}))
	s.callBackups = func(ctx context.Context, node metadata.NodeID, request backup.PeerRequest, reply *backup.PeerReply) error {
		if request.Status { // The others are few, and may wait long for a store, so no client's call waits behind them.
			return port.CallForClient(ctx, node, peer.Backups, request, reply)
		}
		return port.Call(ctx, node, peer.Backups, request, reply)
	}
	peer.Serve(port, peer.Backups, onceJoined(s, backup.NotStarted(), func(ctx context.Context, services *services, request backup.PeerRequest) backup.PeerReply {
		return services.backups.HandlePeerRequest(ctx, request)
	}))
	s.callLagHistory = func(ctx context.Context, node metadata.NodeID, request laghistory.PeerRequest, reply *laghistory.PeerReply) error {
		return port.Call(ctx, node, peer.LagHistory, request, reply)
	}
	peer.Serve(port, peer.LagHistory, onceJoined(s, laghistory.PeerReply{}, func(ctx context.Context, services *services, request laghistory.PeerRequest) laghistory.PeerReply {
		return laghistory.Answer(ctx, services.replicas, request)
	}))
	s.serveLogouts(port)
	s.transactionCalls = port.Pool(peer.Transactions)
	peer.ServeMany(port, peer.Transactions, onceJoined(s, txn.PeerReply{}, func(ctx context.Context, services *services, request txn.PeerRequest) txn.PeerReply {
		return services.transactions.HandlePeerRequest(ctx, request)
	}))
	s.shareCalls = port.Pool(peer.ShareGroups)
	peer.ServeMany(port, peer.ShareGroups, onceJoined(s, share.NotStarted(), func(ctx context.Context, services *services, request share.PeerRequest) share.PeerReply {
		return services.shares.HandlePeerRequest(ctx, request)
	}))
}

func (s *server) logEnds(keys []metadata.TopicIDPartition) (int64, []metadata.LogEnd) {
	services := s.joined.Load()
	if services == nil {
		return 0, nil
	}
	return services.self.Epoch, services.replicas.LogEnds(keys)
}

func (s *server) lastReplicated(broker int32) time.Time {
	if services := s.joined.Load(); services != nil {
		return services.replicas.LastHeard(broker)
	}
	return time.Time{}
}

func (s *server) logSizes() (sizes []client.LogSize) {
	for _, log := range s.logs.UnsortedLogs() {
		sizes = append(sizes, client.LogSize{Key: replication.KeyOf(log.ID()), Bytes: log.Size()})
	}
	return sizes
}
