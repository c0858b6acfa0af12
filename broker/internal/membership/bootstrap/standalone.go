package bootstrap

import (
	"fmt"
	"strings"
	"time"

	"github.com/ikada-io/ikada/broker/internal/membership/discovery"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// A new node without seeds may really be a member of a cluster whose disk was wiped. Only its former
// peers know that, and they keep redialling its address. So the node listens for them before it founds
// a cluster, and stops if they call later.

// These are the times for which it listens.
const (
	listenTime         = 3 * discovery.RedialInterval
	loopbackListenTime = 3 * discovery.LoopbackRedialInterval
)

// foundStandalone founds a cluster of one, unless a member of an existing cluster calls first.
func (b *Bootstrapper) foundStandalone() error {
	var err error
	switch {
	case !b.hasFixedPort():
	case b.Port.ListenAddr().IP.IsLoopback():
		err = b.listenForMembers(loopbackListenTime)
	default:
		b.Logger.Info("listening for an existing cluster before founding one")
		err = b.listenForMembers(listenTime)
	}
	if err != nil {
		return err
	}
	return b.found(1)
}

// hasFixedPort is false if the operating system chose the cluster port. A call to such a port is meant
// for some unrelated process that had it before.
func (b *Bootstrapper) hasFixedPort() bool { return !strings.HasSuffix(b.Settings.ClusterListen, ":0") }

// listenForMembers waits for the given time, and fails if a member of a cluster calls.
func (b *Bootstrapper) listenForMembers(length time.Duration) error {
	for deadline := time.Now().Add(length); ; {
		called := b.newCaller.Next()
		for caller := range b.callers.Range {
			if member := caller.(peer.Identity); member.Cluster != "" {
				return fmt.Errorf("not founding a new cluster: %s of cluster %s expects a member at this address; "+
					"to rejoin it, start with --join %s and the old broker.id", member.Address, member.Cluster, member.Address)
			}
		}
		if !time.Now().Before(deadline) || !notify.Sleep(b.Lifetime, time.Until(deadline), called) {
			return b.Lifetime.Err()
		}
	}
}

// stopIfAddressIsClaimed stops a broker that founded a cluster of one, and is still alone in it, when
// another cluster dials one of its own members at this address. That cluster's clients would otherwise
// write records here that they could never read back.
func (b *Bootstrapper) stopIfAddressIsClaimed(caller peer.Identity, target metadata.NodeID) {
	self := b.Store.Identity()
	foreign := caller.Cluster != "" && (caller.Cluster != self.Cluster || caller.ClusterEpoch.ConflictsWith(self.ClusterEpoch))
	if !foreign || target == "" || target == self.Node || self.InitialBrokers != 1 || len(b.Log.Members()) > 1 || !b.hasFixedPort() || b.Lifetime.Err() != nil {
		return
	}
	err := b.Store.UpdateNodeState(func(state *raftfsm.NodeState) { state.AddressClaimed = true })
	if err == nil {
		err = fmt.Errorf("this broker founded a cluster of its own, but %s of cluster %s expects a member at this address. "+
			"To rejoin that cluster, start on an empty data directory with --join %[1]s and the old broker.id. "+
			"To run apart from it, use other ports, or run `ikada broker remove` there", caller.Address, caller.Cluster)
	}
	b.Fail(err)
}

// awaitUnclaimedAddress delays a start that follows such a stop, until the other cluster has had time to
// call again. A broker that a supervisor keeps restarting would otherwise serve clients in between.
func (b *Bootstrapper) awaitUnclaimedAddress() error {
	if !b.Store.NodeState().AddressClaimed {
		return nil
	}
	b.Logger.Info("listening for the cluster that expected a member at this address")
	if !notify.Sleep(b.Lifetime, listenTime, nil) {
		return b.Lifetime.Err()
	}
	return b.Store.UpdateNodeState(func(state *raftfsm.NodeState) { state.AddressClaimed = false })
}
