package membership

import (
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// A wait is first reported after quietWait, since seeds seldom start in the same instant.
const quietWait, repeatWait = time.Second, 10 * time.Second

// form returns once the node belongs to a cluster.
func (n *Node) form() error {
	switch {
	case n.port.Self().Cluster != "":
		return n.awaitUnclaimedAddress()
	case len(n.seeds) == 0:
		return n.foundAlone()
	}
	chosenID := n.options.Settings.Node().ClusterID
	backoff := notify.Backoff{Limit: 500 * time.Millisecond}
	for report := time.Now().Add(quietWait); ; {
		called := n.sightings.Next()
		switch v := decide(n.port.Self(), n.seeds, n.probeSeeds()); {
		case n.ctx.Err() != nil:
			return n.ctx.Err()
		case v.fail != nil:
			return v.fail
		case v.join != nil && chosenID != "" && v.join.Cluster != chosenID:
			return fmt.Errorf("cannot join: %s belongs to cluster %s, but cluster.id (CLUSTER_ID) is %s", v.join.Address, v.join.Cluster, chosenID)
		case v.join != nil:
			n.logger.Info("joining a cluster", zap.String("cluster", v.join.Cluster), zap.String("through", v.join.Address))
			if err := n.store.UpdateNodeState(func(state *raftfsm.NodeState) { state.ClusterEpochUnconfirmed = true }); err != nil {
				return err
			}
			return n.enter(v.join.Cluster, v.join.ClusterEpoch, v.join.Levels.InForce, 0)
		case v.found > 0:
			return n.found(v.found)
		case time.Now().After(report):
			n.logger.Info("waiting to found or join a cluster", zap.String("reason", v.wait))
			report = time.Now().Add(repeatWait)
		}
		backoff.Wait(n.ctx, called)
	}
}

func (n *Node) probeSeeds() map[string][]probeResult {
	var mu sync.Mutex
	sightings := map[string][]probeResult{}
	n.probeAll(n.seeds, func(seed string, s probeResult) {
		mu.Lock()
		defer mu.Unlock()
		sightings[seed] = append(sightings[seed], s)
	})
	return sightings
}

// noteCaller has an empty node look at its seeds again when one of them starts, or founds. Each
// caller does so once, or two empty nodes would keep each other probing.
func (n *Node) noteCaller(caller peer.Identity, target metadata.NodeID) {
	n.compareGenerations(caller)
	n.stopIfAddressIsClaimed(caller, target)
	if n.port.Self().Cluster == "" {
		if _, known := n.callers.LoadOrStore(caller, nil); !known {
			n.sightings.Raise()
		}
	}
}

func (n *Node) found(founders int32) error {
	// Kafka's tools expect a cluster ID to be spelled like a topic ID, and not to start with '-'.
	var id metadata.TopicID
	_, _ = rand.Read(id[:]) // never fails
	id[0] &= 0x7f
	cluster, generation := id.String(), metadata.ClusterEpoch{}
	if chosen := n.options.Settings.Node().ClusterID; chosen != "" {
		// The same ID may be given to another cluster, or to this node after it is wiped.
		cluster, generation.ID = chosen, ids.NewClusterEpochName(n.options.Env.Rand)
	}
	n.logger.Info("founding a cluster", zap.String("cluster", cluster))
	if err := n.enter(cluster, generation, version.MaxLevel, founders); err != nil {
		return err
	}
	return n.log.Bootstrap(n.ctx)
}

// enter stores the cluster's ID before anything can depend on it.
func (n *Node) enter(cluster string, generation metadata.ClusterEpoch, level, founders int32) error {
	err := n.store.UpdateIdentity(func(identity *raftfsm.Identity) {
		identity.Cluster, identity.ClusterEpoch, identity.Level, identity.InitialBrokers = cluster, generation, level, founders
	})
	if err == nil {
		n.port.SetCluster(cluster, generation, level)
	}
	return err
}

func (n *Node) foundingRecord() metadata.Cluster {
	identity := n.store.Identity()
	return metadata.Cluster{ID: identity.Cluster, Level: identity.Level, InitialBrokers: identity.InitialBrokers, Epoch: identity.ClusterEpoch}
}
