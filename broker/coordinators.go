package broker

import (
	"context"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/metadata"
)

// startCoordinators creates the group and transaction coordinators. It must run before the first
// metadata is applied, which is when this broker may start to lead their partitions.
func (s *server) startCoordinators() {
	s.groups = group.New(group.Options{
		Settings: s.settings, Logger: s.log.Named("group"), Image: s.node.Image, Authorizer: s.authorizer(), Rand: s.env.Rand,
	})
	s.producerIDs = txn.NewProducerIDManager(
		func(ctx context.Context) (int64, int32, error) {
			return s.node.Controller().AllocateProducerIDs(ctx, s.self.ID, s.self.Epoch)
		},
		func() bool { return s.node.ControllerID() != metadata.NoBroker },
	)
	markers := txn.MarkerWriter{Image: s.node.Image, Replicas: s.replicas, Groups: s.groups}
	s.transactions = txn.New(txn.Options{
		Self: s.self.ID, Settings: s.settings, Logger: s.log.Named("txn"), Image: s.node.Image,
		NewProducerID: s.producerIDs.Next, AppendMarker: markers.Append, Call: s.calls.Call,
	})
	s.replicas.SubscribeLeadership(s.groups.OnLeadershipChange)
	s.replicas.SubscribeLeadership(s.transactions.OnLeadershipChange)
}
