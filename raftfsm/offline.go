package raftfsm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// OfflineState is what the store of a stopped node holds.
type OfflineState struct {
	Identity  Identity
	Addresses map[metadata.NodeID]string
	// Metadata takes the whole log for committed, since a node does not store how much of it is.
	Metadata Backup
	// Committed is the version up to which Metadata is known to have been committed.
	Committed uint64
}

// ReadOfflineState reads the store in dir. Where there is none, and with an error, it gives the remains of
// a new node.
func ReadOfflineState(dir string) (OfflineState, error) {
	blank := OfflineState{Identity: Identity{Node: newNodeID(), Broker: metadata.NoBroker}, Metadata: Backup{Image: metadata.NewImage()}}
	offline := blank
	if err := offline.read(dir); err != nil {
		return blank, fmt.Errorf("cannot read the metadata store in %s: %w", dir, explainLock(err))
	}
	return offline, nil
}

func (o *OfflineState) read(dir string) (err error) {
	if _, err := installReplacement(dir); err != nil {
		return err
	}
	s, path := &Store{dir: dir}, filepath.Join(dir, storeFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := s.inspect(path); err != nil {
		return err
	}
	if err := s.openBolt(path, true); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	o.Identity = s.identity
	if o.Addresses, err = s.Addresses(); err == nil {
		o.Metadata, err = s.replay()
	}
	if applied := readApplied(dir); applied.belongsTo(s.identity) {
		o.Committed = min(applied.History.Version, o.Metadata.Image.Version())
	}
	return err
}

// replay applies the snapshot and every entry after it.
func (s *Store) replay() (result Backup, err error) {
	snapshots, err := s.snapshots(hclog.NewNullLogger())
	if err != nil {
		return result, err
	}
	newest, listErr := snapshots.newest()
	_, last, boundsErr := s.bounds()
	if err := errors.Join(listErr, boundsErr); err != nil {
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
		if err := s.bolt.GetLog(next, &log); err != nil {
			return result, unreadable(next, err)
		}
		if result.Term, result.Time = log.Term, log.AppendedAt; log.Type == raft.LogCommand {
			f.Apply(&log)
		}
	}
	result.Image = f.state.Load().image
	return result, f.halted
}

// ReplaceStore replaces the store in dir with one whose log starts at Metadata, with this node as its only
// member, in the cluster and generation that Metadata names. It returns where the old store is kept,
// if there was one. The caller makes sure that no broker runs on dir.
func (o OfflineState) ReplaceStore(dir string) (kept string, err error) {
	cluster := o.Metadata.Image.Cluster()
	identity := Identity{Node: o.Identity.Node, Broker: o.Identity.Broker, Cluster: cluster.ID, Level: cluster.Level, ClusterEpoch: cluster.Epoch}
	err = stageReplacement(dir, identity, func(next *Store) error {
		return errors.Join(next.SaveAddresses(o.Addresses), next.bolt.SetUint64(termKey, o.Metadata.Term), o.writeSnapshot(next))
	})
	if err != nil {
		return "", err
	}
	return installReplacement(dir)
}

func (o OfflineState) writeSnapshot(store *Store) error {
	snapshots, err := store.snapshots(hclog.NewNullLogger())
	if err != nil {
		return err
	}
	_, encoder := raft.NewInmemTransport("") // only asked to spell addresses
	// Raft and the state must agree on the index of the members, or each change of them is refused.
	index := o.Metadata.Image.Version()
	sink, err := snapshots.Create(raftSnapshotVersion, index, o.Metadata.Term, (&Log{self: o.Identity.Node}).singleVoter(), index, encoder)
	if err != nil {
		return err
	}
	return (&state{image: o.Metadata.Image, configurationIndex: index}).Persist(sink)
}
