package membership

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// enrol brings the enrolment up to date. A node has no partition data until it has a broker ID.
func (n *Node) enrol() error {
	n.enrolling.Lock()
	defer n.enrolling.Unlock()
	return n.enrolAs(n.store.Identity())
}

func (n *Node) enrolAs(identity raftfsm.Identity) error {
	if identity.Broker == metadata.NoBroker {
		return nil
	}
	peers := n.book.Addresses()
	delete(peers, n.id)
	return metaprops.Properties{Identity: identity, Addresses: peers}.Write(n.options.Env.FS, n.options.Settings.Node().LogDirs)
}

// openOrRenewStore replaces a store that is damaged or lost. The node in the new one is a stranger,
// so it neither votes nor has its logs trusted on the old one's account. It is in the cluster
// from the start, so it can neither found one nor join another.
func (n *Node) openOrRenewStore() (err error) {
	settings := n.options.Settings.Node()
	n.store, err = raftfsm.OpenStore(raftfsm.StoreOptions{Dir: settings.MetadataDir, Env: n.options.Env, Backend: n.options.RaftBackend})
	loss, damaged := err, errors.Is(err, raftfsm.ErrCorrupt)
	switch {
	case err == nil && n.store.Identity().Cluster == "":
		loss = fmt.Errorf("the metadata store in %s is missing", settings.MetadataDir)
	case !damaged:
		return err
	}
	former, err := metaprops.Read(n.options.Env.FS, settings.LogDirs)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !damaged:
		return nil // a new node
	case err != nil:
		return fmt.Errorf("%w, and nothing says which cluster this broker is of (%w); "+
			"remove both, and start it with its broker.id and --join", loss, err)
	case settings.ClusterID != "" && settings.ClusterID != former.Identity.Cluster:
		return wrongClusterID(settings, former.Identity.Cluster)
	case len(former.Addresses)+len(n.seeds) == 0:
		return fmt.Errorf("%w, and no other broker of cluster %s is known to have a copy; name one with --join, "+
			"or restore a backup with `ikada cluster recover`", loss, former.Identity.Cluster)
	}
	kept := zap.Skip()
	if damaged {
		aside := settings.MetadataDir + ".damaged." + time.Now().UTC().Format("20060102T150405.000Z")
		if err = n.options.Env.FS.Rename(settings.MetadataDir, aside); err == nil {
			n.store, err = raftfsm.OpenStore(raftfsm.StoreOptions{Dir: settings.MetadataDir, Env: n.options.Env, Backend: n.options.RaftBackend})
		}
		if kept = zap.String("kept", aside); err != nil {
			return errors.Join(loss, err)
		}
	}
	n.logger.Warn("rejoining the cluster as a new node, to copy the metadata from the other brokers", zap.NamedError("reason", loss), kept)
	err = n.store.UpdateNodeState(func(state *raftfsm.NodeState) { state.ClusterEpochUnconfirmed = !damaged })
	if err := errors.Join(err, n.store.SaveAddresses(former.Addresses)); err != nil {
		return err
	}
	return n.store.UpdateIdentity(func(identity *raftfsm.Identity) {
		former.Identity.Node, former.Identity.InitialBrokers = identity.Node, 0
		*identity = former.Identity
	})
}
