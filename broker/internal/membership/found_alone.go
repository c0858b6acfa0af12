package membership

import (
	"fmt"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// An empty node without seeds may be a wiped member. Only its former peers know, and they keep
// calling its address, so it listens before it founds a cluster and stops if they call later.

// listenBeforeFounding is several times redialInterval, and listenOnLoopback several times loopbackRedial.
const listenBeforeFounding, listenOnLoopback = 3 * time.Second, 300 * time.Millisecond

func (n *Node) foundAlone() error {
	var err error
	switch {
	case !n.hasFixedPort():
	case n.port.ListenAddr().IP.IsLoopback():
		err = n.listenForMembers(listenOnLoopback)
	default:
		n.logger.Info("listening for an existing cluster before founding one")
		err = n.listenForMembers(listenBeforeFounding)
	}
	if err != nil {
		return err
	}
	return n.found(1)
}

// hasFixedPort is false if the system chose the port. Whoever calls there means another process.
func (n *Node) hasFixedPort() bool {
	return !strings.HasSuffix(n.options.Settings.Node().ClusterListen, ":0")
}

func (n *Node) listenForMembers(length time.Duration) error {
	for deadline := time.Now().Add(length); ; {
		called := n.sightings.Next()
		for caller := range n.callers.Range {
			if member := caller.(peer.Identity); member.Cluster != "" {
				return fmt.Errorf("not founding a new cluster: %s of cluster %s expects a member at this address; "+
					"to rejoin it, start with --join %s and the old broker.id", member.Address, member.Cluster, member.Address)
			}
		}
		if !time.Now().Before(deadline) || !notify.Sleep(n.ctx, time.Until(deadline), called) {
			return n.ctx.Err()
		}
	}
}

// stopIfAddressIsClaimed ends a broker that founded a cluster alone, and still is alone, when
// another cluster calls one of its own members at this address. Clients of that cluster would
// write here, and never read it back.
func (n *Node) stopIfAddressIsClaimed(caller peer.Identity, target metadata.NodeID) {
	self := n.store.Identity()
	foreign := caller.Cluster != "" && (caller.Cluster != self.Cluster || caller.ClusterEpoch.ConflictsWith(self.ClusterEpoch))
	if !foreign || target == "" || target == n.id || self.InitialBrokers != 1 || len(n.log.Members()) > 1 || !n.hasFixedPort() || n.ctx.Err() != nil {
		return
	}
	err := n.store.UpdateNodeState(func(state *raftfsm.NodeState) { state.AddressClaimed = true })
	if err == nil {
		err = fmt.Errorf("this broker founded a cluster of its own, but %s of cluster %s expects a member at this address. "+
			"To rejoin that cluster, start on an empty data directory with --join %[1]s and the old broker.id. "+
			"To run apart from it, use other ports, or run `ikada broker remove` there", caller.Address, caller.Cluster)
	}
	n.fail(err)
}

// awaitUnclaimedAddress gives the other cluster time to call again, so that a broker which is
// restarted after each failure does not serve in between.
func (n *Node) awaitUnclaimedAddress() error {
	if !n.store.NodeState().AddressClaimed {
		return nil
	}
	n.logger.Info("listening for the cluster that expected a member at this address")
	if !notify.Sleep(n.ctx, listenBeforeFounding, nil) {
		return n.ctx.Err()
	}
	return n.store.UpdateNodeState(func(state *raftfsm.NodeState) { state.AddressClaimed = false })
}
