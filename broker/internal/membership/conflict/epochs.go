package conflict

import (
	"context"
	"errors"
	"fmt"

	"github.com/ikada-io/ikada/internal/peer"
)

// ErrSuperseded is the failure of a node whose cluster has had a quorum recovery. Its next start sets
// its metadata aside and joins the new cluster epoch.
var ErrSuperseded = errors.New("the cluster has been recovered")

// CheckClusterEpoch acts on a node that is of this cluster but of another cluster epoch.
//
// This node gives up its epoch for one that was recovered from it. It does so even if it has a quorum,
// because it would otherwise accept writes that the recovered cluster never sees. If neither epoch was
// recovered from the other, it stays apart, because the other side's leaders would truncate what was
// written here. Only a node without metadata changes sides, which is how an operator ends such a split.
func (d *Detector) CheckClusterEpoch(other peer.Identity) {
	self := d.Port.Self()
	if self.Cluster == "" || other.Cluster != self.Cluster || self.ClusterEpoch.DescendsFrom(other.ClusterEpoch) {
		return
	}
	switch {
	case !other.ClusterEpoch.DescendsFrom(self.ClusterEpoch) && !d.mayChangeSidesTo(other):
		d.recordSplit(other, fmt.Sprintf("it is of %s, and this broker of %s; neither was recovered from the other", other.ClusterEpoch, self.ClusterEpoch))
	case d.runningElsewhere(d.Lifetime, other, "") == "": // Otherwise the recovery was run on a copy of a running broker.
		d.superseding.Do(func() { d.Fail(d.adoptEpochOf(other)) })
	}
}

// mayChangeSidesTo reports whether this node has no metadata to lose, and other is a controller. Without
// the second condition, two nodes that both have no log could swap sides.
func (d *Detector) mayChangeSidesTo(other peer.Identity) bool {
	if !d.Local.Store.NodeState().ClusterEpochUnconfirmed || len(d.Log.Members()) > 0 || other.ClusterEpoch.Number == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(d.Lifetime, peer.ProbeTimeout)
	defer cancel()
	_, reply, err := peer.ProbeAnonymously(ctx, d.Network, d.Authenticator, other.Address)
	return err == nil && reply.IsController
}

// adoptEpochOf stages an empty store in other's cluster epoch, and returns the error with which the node must stop.
func (d *Detector) adoptEpochOf(other peer.Identity) error {
	addresses := d.Local.AddressBook.Addresses()
	addresses[other.Node] = other.Address
	if err := d.Local.Store.StageReplacement(other.ClusterEpoch, addresses); err != nil {
		return err
	}
	return fmt.Errorf("%w: %s is of %s", ErrSuperseded, other.Address, other.ClusterEpoch)
}
