package membership

import (
	"context"
	"errors"
	"fmt"

	"github.com/ikada-io/ikada/internal/peer"
)

// ErrSuperseded is the failure of a node whose cluster has been recovered. The next Start sets its
// metadata aside and joins the recovered cluster.
var ErrSuperseded = errors.New("the cluster has been recovered")

// compareGenerations acts on a node of this cluster that is of another generation.
//
// This node gives up its own generation for one that was recovered from it. It does so even with a
// quorum: brokers that went on serving would take writes that the recovered cluster never sees.
// It stays apart from a rival, whose leaders would cut what was written here. Only a node that has
// no metadata to lose changes sides, which is how an operator ends such a split.
func (n *Node) compareGenerations(other peer.Identity) {
	self := n.port.Self()
	if self.Cluster == "" || other.Cluster != self.Cluster || self.ClusterEpoch.DescendsFrom(other.ClusterEpoch) {
		return
	}
	switch {
	case !other.ClusterEpoch.DescendsFrom(self.ClusterEpoch) && !n.changesSidesTo(other):
		n.noteSplit(other, fmt.Sprintf("it is of %s, and this broker of %s; neither was recovered from the other", other.ClusterEpoch, self.ClusterEpoch))
	case n.runningElsewhere(n.ctx, other, "") == "": // or else it is a copy that was recovered
		n.yielding.Do(func() { n.fail(n.yieldTo(other)) })
	}
}

// changesSidesTo follows only a controller, so that two nodes without a log do not swap sides.
func (n *Node) changesSidesTo(rival peer.Identity) bool {
	if !n.store.NodeState().ClusterEpochUnconfirmed || len(n.log.Members()) > 0 || rival.ClusterEpoch.Number == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(n.ctx, probeTimeout)
	defer cancel()
	_, reply, err := peer.ProbeAnonymously(ctx, n.options.Env.Network, n.guard, rival.Address)
	return err == nil && reply.IsController
}

func (n *Node) yieldTo(other peer.Identity) error {
	addresses := n.book.Addresses()
	addresses[other.Node] = other.Address
	if err := n.store.StageReplacement(other.ClusterEpoch, addresses); err != nil {
		return err
	}
	return fmt.Errorf("%w: %s is of %s", ErrSuperseded, other.Address, other.ClusterEpoch)
}
