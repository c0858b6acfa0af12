package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// Open opens the metadata store, and checks it against broker.id and cluster.id.
func Open(options Options) (*Local, error) {
	l := &Local{options: options, Incarnation: options.Env.Rand.Text()[:12]}
	if err := l.load(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close closes the Store.
func (l *Local) Close() error {
	if l.Store == nil {
		return nil
	}
	return l.Store.Close()
}

func (l *Local) load() error {
	if err := l.openOrRenewStore(); err != nil {
		return err
	}
	settings, identity := l.options.Settings, l.Store.Identity()
	if settings.BrokerID != metadata.NoBroker && identity.Broker != metadata.NoBroker && settings.BrokerID != identity.Broker {
		return fmt.Errorf("%s belongs to broker %d, but broker.id is %d. A broker cannot change its ID. To keep broker %[2]d, start with --id %[2]d. "+
			"To replace broker %[3]d, start on empty data directories with --id %[3]d, and then run `ikada broker remove %[2]d`",
			settings.MetadataDir, identity.Broker, settings.BrokerID)
	}
	if settings.ClusterID != "" && identity.Cluster != "" && settings.ClusterID != identity.Cluster {
		return l.wrongClusterID(identity.Cluster)
	}
	saved, err := l.Store.Addresses()
	l.ID, l.AddressBook = identity.Node, peer.NewAddressBook(saved)
	return err
}

func (l *Local) wrongClusterID(stored string) error {
	settings := l.options.Settings
	return fmt.Errorf("%s belongs to cluster %s, but cluster.id (CLUSTER_ID) is %s", settings.LogDirs[0], stored, settings.ClusterID)
}

func (l *Local) openStore() (err error) {
	l.Store, err = raftfsm.OpenStore(raftfsm.StoreOptions{Dir: l.options.Settings.MetadataDir, Env: l.options.Env, Backend: l.options.RaftBackend})
	return err
}

// openOrRenewStore opens the store, or makes a new one from the metaprops files if it is corrupt or lost.
//
// The new store has a new node ID, so the node does not vote in the old one's place, and the controller
// does not trust its partition logs. It has the old cluster ID from the start, so the node can neither
// found a cluster nor join another.
func (l *Local) openOrRenewStore() error {
	settings := l.options.Settings
	err := l.openStore()
	loss, corrupt := err, errors.Is(err, raftfsm.ErrCorrupt)
	switch {
	case err == nil && l.Store.Identity().Cluster == "":
		loss = fmt.Errorf("the metadata store in %s is missing", settings.MetadataDir)
	case !corrupt:
		return err
	}
	former, err := metaprops.Read(l.options.Env.FS, settings.LogDirs)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !corrupt:
		return nil // This is a new node, and nothing was lost.
	case err != nil:
		return fmt.Errorf("%w, and nothing says which cluster this broker is of (%w); "+
			"move %s and any file named enrolment out of its data directories, and start it with its broker.id and --join", loss, err, settings.MetadataDir)
	case settings.ClusterID != "" && settings.ClusterID != former.Identity.Cluster:
		return l.wrongClusterID(former.Identity.Cluster)
	case len(former.Addresses)+len(settings.Seeds) == 0:
		return fmt.Errorf("%w, and no other broker of cluster %s is known to have a copy; name one with --join, "+
			"or restore a backup with `ikada cluster recover`", loss, former.Identity.Cluster)
	}
	kept := zap.Skip()
	if corrupt {
		aside := settings.MetadataDir + ".damaged." + time.Now().UTC().Format("20060102T150405.000Z")
		if err = l.options.Env.FS.Rename(settings.MetadataDir, aside); err == nil {
			err = l.openStore()
		}
		if kept = zap.String("kept", aside); err != nil {
			return errors.Join(loss, err)
		}
	}
	l.options.Logger.Warn("rejoining the cluster as a new node, to copy the metadata from the other brokers", zap.NamedError("reason", loss), kept)
	err = l.Store.UpdateNodeState(func(state *raftfsm.NodeState) { state.ClusterEpochUnconfirmed = !corrupt })
	if err := errors.Join(err, l.Store.SaveAddresses(former.Addresses)); err != nil {
		return err
	}
	return l.Store.UpdateIdentity(func(identity *raftfsm.Identity) {
		former.Identity.Node, former.Identity.InitialBrokers = identity.Node, 0
		*identity = former.Identity
	})
}
