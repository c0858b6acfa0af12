package raftfsm

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// OfflineState is the contents of a stopped node's store.
type OfflineState struct {
	Identity  Identity
	Addresses map[metadata.NodeID]string
	// Metadata is the result of applying the whole log. Raft does not store its commit index, so the
	// last entries may never have been committed.
	Metadata Backup
	// Committed is the version up to which Metadata is known to have been committed.
	Committed uint64
}

// ReadOfflineState reads a store that no Log runs on. If there is no store, and also along with any
// error, it returns the state of a new node.
func ReadOfflineState(options StoreOptions) (OfflineState, error) {
	blank := OfflineState{
		Identity: Identity{Node: ids.NewNodeID(options.Env.Rand), Broker: metadata.NoBroker}, Metadata: Backup{Image: metadata.NewImage()},
	}
	offline := blank
	if err := offline.read(options); err != nil {
		return blank, fmt.Errorf("cannot read the metadata store in %s: %w", options.Dir, err)
	}
	return offline, nil
}

func (o *OfflineState) read(options StoreOptions) (err error) {
	if _, err := installReplacement(options); err != nil || options.missing() {
		return err
	}
	s := &Store{options: options}
	if err := s.openReadOnly(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	o.Identity = s.identity
	if o.Addresses, err = s.Addresses(); err != nil {
		return err
	}
	if o.Metadata, err = s.replay(); err != nil {
		return err
	}
	if applied := s.readApplied(); applied.belongsTo(s.identity) {
		o.Committed = min(applied.History.Version, o.Metadata.Image.Version())
	}
	return nil
}

// replay applies the snapshot and every entry after it.
func (s *Store) replay() (result Backup, err error) {
	snapshots, err := s.db.Snapshots()
	if err != nil {
		return result, err
	}
	newest, listErr := snapshots.Newest()
	last, lastErr := s.db.LastIndex()
	if err := errors.Join(listErr, lastErr); err != nil {
		return result, err
	}
	f, next := newFSM(new(notify.Signal), func(error) {}), uint64(1)
	if newest.Index > 0 {
		meta, source, err := snapshots.Open(newest.ID)
		if err != nil {
			return result, fmt.Errorf("cannot read the metadata snapshot: %w", err)
		}
		if err := errors.Join(f.Restore(source), source.Close()); err != nil {
			return result, err
		}
		result.Term, next = meta.Term, meta.Index+1
	}
	for ; next <= last && f.halted == nil; next++ {
		var log raft.Log
		if err := s.db.GetLog(next, &log); err != nil {
			return result, store.EntryError(next, err)
		}
		if result.Term, result.Time = log.Term, log.AppendedAt; log.Type == raft.LogCommand {
			f.Apply(&log)
		}
	}
	result.Image = f.state.Load().image
	return result, f.halted
}

// ReplaceStore replaces the store with one whose log starts from a snapshot of Metadata. This node is
// its only voter, in the cluster and cluster epoch that Metadata names. It returns the directory in
// which the old store is kept, if there was one. The caller makes sure that no broker runs on the store.
func (o OfflineState) ReplaceStore(options StoreOptions) (kept string, err error) {
	cluster := o.Metadata.Image.Cluster()
	identity := Identity{Node: o.Identity.Node, Broker: o.Identity.Broker, Cluster: cluster.ID, Level: cluster.Level, ClusterEpoch: cluster.Epoch}
	err = stageReplacement(options, identity, func(next *Store) error {
		return errors.Join(next.SaveAddresses(o.Addresses), next.db.SetTerm(o.Metadata.Term), o.writeSnapshot(next))
	})
	if err != nil {
		return "", err
	}
	return installReplacement(options)
}

func (o OfflineState) writeSnapshot(s *Store) error {
	snapshots, err := s.db.Snapshots()
	if err != nil {
		return err
	}
	_, encoder := raft.NewInmemTransport("") // The snapshot store uses it only to encode addresses.
	// Raft and the state machine must agree on the configuration index, or every ChangeMember fails.
	index := o.Metadata.Image.Version()
	sink, err := snapshots.Create(store.SnapshotVersion, index, o.Metadata.Term, singleVoter(o.Identity.Node), index, encoder)
	if err != nil {
		return err
	}
	return (&state{image: o.Metadata.Image, configurationIndex: index}).Persist(sink)
}
