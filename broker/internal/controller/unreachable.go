package controller

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// maxWitnesses is how many brokers are asked about one whose heartbeat is late. One answer is enough, and the
// others are asked in case a witness is lost together with the broker.
const maxWitnesses = 3

// checkLateBrokers starts to find out, for each unfenced broker whose heartbeat is late, whether its machine has
// become unreachable. If so, its session ends at once.
func (a *activeController) checkLateBrokers(ctx context.Context) {
	image, self := a.Log.Image(), a.Port.Self().Node
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, late := range a.heartbeats.lateBrokers(image, config.BrokerHeartbeatInterval.Get(a.Settings)) {
		if late.Node == self || a.checking[late.Node] {
			continue
		}
		a.checking[late.Node] = true
		witnesses, before := a.heartbeats.witnesses(image, late, self), a.heartbeats.heartbeatCount(late.Node)
		a.tasks.Go(func() error {
			unreachable := a.Reachability.IsUnreachable(ctx, late.Node, witnesses, 1)
			a.mu.Lock()
			if delete(a.checking, late.Node); unreachable {
				a.heartbeats.recordDown(late.Node, before)
			}
			a.mu.Unlock()
			if unreachable {
				a.Logger.Info("neither the controller nor another broker can reach a broker's machine", zap.Int32("broker", late.ID))
				a.heartbeatsChanged.Raise()
			}
			return nil
		})
	}
}

// witnesses returns the brokers to ask about a late one. It prefers those with the next IDs, which share most of
// its partitions and so would have heard from it.
func (h *heartbeatTracker) witnesses(image *metadata.Image, late *metadata.Broker, self metadata.NodeID) []metadata.NodeID {
	var lower, higher []metadata.NodeID
	for broker := range image.Brokers() {
		switch {
		case broker.Node == self, broker.State == metadata.Fenced, h.expired(h.sessions[broker.Node]), broker.MaxLevel < version.LevelReachability:
		case broker.ID < late.ID:
			lower = append(lower, broker.Node)
		case broker.ID > late.ID:
			higher = append(higher, broker.Node)
		}
	}
	all := slices.Concat(higher, lower)
	return all[:min(len(all), maxWitnesses)]
}
