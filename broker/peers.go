package broker

import (
	"context"
	"net"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

func (p *parts) serveFollower(conn net.Conn) {
	if p.hasJoined() {
		p.replicas.ServeFollower(conn)
	}
	_ = conn.Close()
}

func (p *parts) serveStreams(port *peer.Port) {
	port.Handle(peer.Tunnel, func(ctx context.Context, conn net.Conn, _ peer.Identity) {
		if p.hasJoined() {
			_ = p.service.ServeTunnel(ctx, conn) // every tunnel ends in an error
		}
	})
	controller.ServeHandovers(port, func(ctx context.Context, version uint64, requests []metadata.Handover) []metadata.PreparedHandover {
		if !p.hasJoined() {
			return nil
		}
		return p.replicas.PrepareHandovers(ctx, version, requests)
	})
	p.calls = port.Pool(peer.Transactions)
	peer.ServeMany(port, peer.Transactions, func(ctx context.Context, request txn.Request) txn.Reply {
		if !p.hasJoined() {
			return txn.Reply{}
		}
		return p.transactions.Answer(ctx, request)
	})
}

func (p *parts) logEnds(keys []metadata.PartitionKey) (int64, []metadata.LogEnd) {
	if !p.hasJoined() {
		return 0, nil
	}
	return p.self.Epoch, p.replicas.LogEnds(keys)
}

func (p *parts) logSizes() (sizes []controller.LogSize) {
	for _, log := range p.store.Logs() {
		sizes = append(sizes, controller.LogSize{Key: keyOf(log), Bytes: log.Size()})
	}
	return sizes
}
