// Package identity keeps what a node knows about itself on disk: its node ID, cluster and broker ID, its
// peers' addresses, and the history of its starts.
//
// These live in the metadata store (raftfsm.Store). Package metaprops has a copy of part of them in each
// log directory, which [Local] keeps up to date, and from which [Open] renews a store that was lost.
package identity

import (
	"context"
	"errors"
	"maps"
	"sync"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// Options says where the node's files are. Every field but WriteToLogDirs is required.
type Options struct {
	Env         env.Env
	RaftBackend raftfsm.Backend
	Settings    config.Node
	Logger      *zap.Logger
	// WriteToLogDirs calls write for each log directory that is online, and returns an error only if the
	// broker cannot go on. Without it, each directory of the Settings must take the write.
	WriteToLogDirs func(write func(dir string) error) error
}

// Local is the identity of this node. Its exported fields do not change after Open.
type Local struct {
	ID metadata.NodeID
	// Incarnation is a random ID of this process, as in Kafka's broker registration (KIP-631).
	Incarnation string
	Store       *raftfsm.Store
	AddressBook *peer.AddressBook

	options Options
	// writingProperties is held while the metaprops files are written. It is taken before the Store's lock.
	writingProperties sync.Mutex
	levelRaised       notify.Signal
}

// InitialCluster returns the first record of the metadata log, for the node that founded the cluster.
func (l *Local) InitialCluster() metadata.Cluster {
	identity := l.Store.Identity()
	return metadata.Cluster{ID: identity.Cluster, Level: identity.Level, InitialBrokers: identity.InitialBrokers, Epoch: identity.ClusterEpoch}
}

// syncProperties brings the metaprops files up to date.
func (l *Local) syncProperties() error {
	l.writingProperties.Lock()
	defer l.writingProperties.Unlock()
	return l.writeProperties(l.Store.Identity())
}

// writeProperties writes nothing for a node without a broker ID, since that has no partition data yet.
func (l *Local) writeProperties(identity raftfsm.Identity) error {
	if identity.Broker == metadata.NoBroker {
		return nil
	}
	peers := l.AddressBook.Addresses()
	delete(peers, l.ID)
	properties, files := metaprops.Properties{Identity: identity, Addresses: peers}, l.options.Env.FS
	if l.options.WriteToLogDirs == nil {
		return properties.Write(files, l.options.Settings.LogDirs)
	}
	return l.options.WriteToLogDirs(func(dir string) error { return properties.Write(files, []string{dir}) })
}

// PersistAddresses stores each change of the AddressBook. It returns when ctx ends, or with the error
// of a failed write.
func (l *Local) PersistAddresses(ctx context.Context) error {
	saved, err := l.Store.Addresses()
	_ = notify.Until(ctx, l.AddressBook.Changed, func() bool {
		if addresses := l.AddressBook.Addresses(); err == nil && !maps.Equal(addresses, saved) {
			saved, err = addresses, errors.Join(l.Store.SaveAddresses(addresses), l.syncProperties())
		}
		return err != nil
	})
	return err
}

// PersistLevel stores each raise of the cluster level, so that an older binary finds it before it
// changes any file, and has the port refuse peers that run such a binary. It returns when ctx ends,
// or with the error of a failed write.
//
// The stored level lags behind the Image's. A new format for partition files must therefore wait for
// the stored level.
func (l *Local) PersistLevel(ctx context.Context, log *raftfsm.Log, port *peer.Port) (err error) {
	_ = notify.Until(ctx, log.Changed, func() bool {
		// While the log is being replayed, the Image has an earlier level than the store.
		if level := log.Image().Cluster().Level; level > l.Store.Identity().Level {
			err = l.raiseLevel(level, port)
		}
		return err != nil
	})
	return err
}

// AwaitLevel waits until the stored level has reached the given one, or ctx ends. Once the node has
// registered, a binary below that level then refuses every log directory.
func (l *Local) AwaitLevel(ctx context.Context, level int32) error {
	return notify.Until(ctx, l.levelRaised.Next, func() bool { return l.Store.Identity().Level >= level })
}

func (l *Local) raiseLevel(level int32, port *peer.Port) error {
	l.writingProperties.Lock()
	defer l.writingProperties.Unlock()
	if l.Store.Identity().Level < version.LevelLastKnownELR && level >= version.LevelLastKnownELR {
		if err := l.Store.UpdateNodeState(func(state *raftfsm.NodeState) { state.OlderLogsUnflushed = true }); err != nil {
			return err
		}
	}
	// The metaprops files come before the store's level, because an older binary opens the store only after it has
	// repaired the partitions' logs.
	raised := l.Store.Identity()
	raised.Level = level
	if err := l.writeProperties(raised); err != nil {
		return err
	}
	if err := l.Store.UpdateIdentity(func(identity *raftfsm.Identity) { identity.Level = level }); err != nil {
		return err
	}
	l.levelRaised.Raise()
	self := port.Self()
	port.SetCluster(self.Cluster, self.ClusterEpoch, level)
	l.options.Logger.Info("the cluster's level has been raised", zap.Int32("to", level))
	return nil
}
