// Package bootstrap makes a new node found a cluster or join one. It takes the place of Kafka's
// storage format step.
//
// A node with seeds (cluster.join) probes them until one belongs to a cluster, or until it is certain
// that it is the one node that may found (decide.go). A node without seeds founds a cluster of one,
// after it has listened for signs that it is really a wiped member of another (standalone.go).
package bootstrap

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/membership/discovery"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// A wait for the seeds is first logged after firstReportDelay, since they seldom start at the same
// moment, and then every reportInterval.
const firstReportDelay, reportInterval = time.Second, 10 * time.Second

// Options is what a Bootstrapper works with. Every field but Seeds and FoundingLevel is required.
type Options struct {
	// Lifetime ends when the node stops or fails.
	Lifetime context.Context
	Env      env.Env
	Settings config.Node
	// Seeds is sorted, and has no duplicates.
	Seeds  []string
	Store  *raftfsm.Store
	Log    *raftfsm.Log
	Port   *peer.Port
	Logger *zap.Logger
	// OnWait is given the reason after each round of probes that leaves the node without a cluster.
	OnWait func(reason string)
	// Fail stops the node.
	Fail func(error)
	// FoundingLevel is the level of a cluster that this node founds. With 0 it is the highest.
	FoundingLevel int32
}

// Bootstrapper brings one node into a cluster.
type Bootstrapper struct {
	Options
	// callers has each peer.Identity that called while this node had no cluster, and newCaller is
	// raised when one is added.
	callers   sync.Map
	newCaller notify.Signal
}

// New returns a Bootstrapper, whose OnHandshake must be called for every caller from then on.
func New(options Options) *Bootstrapper { return &Bootstrapper{Options: options} }

// Run returns nil once the node belongs to a cluster.
func (b *Bootstrapper) Run() error {
	switch {
	case b.Port.Self().Cluster != "":
		return b.awaitUnclaimedAddress()
	case len(b.Seeds) == 0:
		return b.foundStandalone()
	}
	backoff := notify.Backoff{Limit: 500 * time.Millisecond}
	for report := time.Now().Add(firstReportDelay); ; {
		called := b.newCaller.Next()
		d := decide(b.Port.Self(), b.Seeds, b.probeSeeds())
		switch {
		case b.Lifetime.Err() != nil:
			return b.Lifetime.Err()
		case d.fail != nil:
			return d.fail
		case d.join != nil:
			return b.join(*d.join)
		case d.found > 0:
			return b.found(d.found)
		case time.Now().After(report):
			b.Logger.Info("waiting to found or join a cluster", zap.String("reason", d.wait))
			report = time.Now().Add(reportInterval)
		}
		b.OnWait(d.wait)
		backoff.Wait(b.Lifetime, called)
	}
}

// OnHandshake takes note of a caller, and of the node that it means to reach.
//
// A call may mean that a seed has started or founded a cluster, so a node without a cluster probes its
// seeds again at once. Each identity causes that only once, or two such nodes would keep waking each other.
func (b *Bootstrapper) OnHandshake(caller peer.Identity, target metadata.NodeID) {
	b.stopIfAddressIsClaimed(caller, target)
	if b.Port.Self().Cluster == "" {
		if _, known := b.callers.LoadOrStore(caller, nil); !known {
			b.newCaller.Raise()
		}
	}
}

func (b *Bootstrapper) probeSeeds() seedResults {
	var mu sync.Mutex
	results := seedResults{}
	discovery.Prober{Port: b.Port, Network: b.Env.Network}.ProbeAll(b.Lifetime, b.Seeds, func(seed string, result discovery.ProbeResult) {
		mu.Lock()
		defer mu.Unlock()
		results[seed] = append(results[seed], result)
	})
	return results
}

// join takes on a member's cluster. The controller adds this node to Raft at its first heartbeat.
func (b *Bootstrapper) join(member peer.Identity) error {
	if chosen := b.Settings.ClusterID; chosen != "" && member.Cluster != chosen {
		return fmt.Errorf("cannot join: %s belongs to cluster %s, but cluster.id (CLUSTER_ID) is %s", member.Address, member.Cluster, chosen)
	}
	b.Logger.Info("joining a cluster", zap.String("cluster", member.Cluster), zap.String("through", member.Address))
	if err := b.Store.UpdateNodeState(func(state *raftfsm.NodeState) { state.ClusterEpochUnconfirmed = true }); err != nil {
		return err
	}
	return b.setCluster(member.Cluster, member.ClusterEpoch, member.Levels.InForce, 0)
}

// found starts a cluster with this node as its only voter. It serves clients once initialBrokers have registered.
func (b *Bootstrapper) found(initialBrokers int32) error {
	// Kafka's tools expect a cluster ID to be spelled like a topic ID, and not to start with '-'.
	var id metadata.TopicID
	b.Env.Rand.Fill(id[:])
	id[0] &= 0x7f
	cluster, epoch := id.String(), metadata.ClusterEpoch{}
	if chosen := b.Settings.ClusterID; chosen != "" {
		// The operator may give the same ID to another cluster, or to this node again after wiping it.
		// A random epoch name keeps those apart.
		cluster, epoch.ID = chosen, ids.NewClusterEpochName(b.Env.Rand)
	}
	b.Logger.Info("founding a cluster", zap.String("cluster", cluster))
	if err := b.setCluster(cluster, epoch, cmp.Or(b.FoundingLevel, version.MaxLevel), initialBrokers); err != nil {
		return err
	}
	return b.Log.Bootstrap(b.Lifetime)
}

// setCluster stores the cluster's ID, and only then presents it to other nodes.
func (b *Bootstrapper) setCluster(cluster string, epoch metadata.ClusterEpoch, level, initialBrokers int32) error {
	err := b.Store.UpdateIdentity(func(identity *raftfsm.Identity) {
		identity.Cluster, identity.ClusterEpoch, identity.Level, identity.InitialBrokers = cluster, epoch, level, initialBrokers
	})
	if err == nil {
		b.Port.SetCluster(cluster, epoch, level)
	}
	return err
}
