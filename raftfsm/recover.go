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

// Remains is what the store of a stopped node holds.
type Remains struct {
	Identity  Identity
	Addresses map[metadata.NodeID]string
	// Metadata takes the whole log for committed, since a node does not store how much of it is.
	Metadata Backup
	// Committed is the version up to which Metadata is known to have been committed.
	Committed uint64
}

// Salvage reads the store in dir. Where there is none, and with an error, it gives the remains of
// a new node.
func Salvage(dir string) (Remains, error) {
	blank := Remains{Identity: Identity{Node: newNodeID(), Broker: metadata.NoBroker}, Metadata: Backup{Image: metadata.NewImage()}}
	remains := blank
	if err := remains.read(dir); err != nil {
		return blank, fmt.Errorf("cannot read the metadata store in %s: %w", dir, explainLock(err))
	}
	return remains, nil
}

func (r *Remains) read(dir string) (err error) {
	if _, err := installSuccessor(dir); err != nil {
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
	r.Identity = s.identity
	if r.Addresses, err = s.Addresses(); err == nil {
		r.Metadata, err = s.replay()
	}
	if applied := readApplied(dir); applied.isOf(s.identity) {
		r.Committed = min(applied.History.Version, r.Metadata.Image.Version())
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

// Recover replaces the store in dir with one whose log starts at Metadata, with this node as its only
// member, in the cluster and generation that Metadata names. It returns where the old store is kept,
// if there was one. The caller makes sure that no broker runs on dir.
func (r Remains) Recover(dir string) (kept string, err error) {
	cluster := r.Metadata.Image.Cluster()
	identity := Identity{Node: r.Identity.Node, Broker: r.Identity.Broker, Cluster: cluster.ID, Level: cluster.Level, Generation: cluster.Generation}
	err = prepareSuccessor(dir, identity, func(next *Store) error {
		return errors.Join(next.SaveAddresses(r.Addresses), next.bolt.SetUint64(termKey, r.Metadata.Term), r.writeSnapshot(next))
	})
	if err != nil {
		return "", err
	}
	return installSuccessor(dir)
}

func (r Remains) writeSnapshot(store *Store) error {
	snapshots, err := store.snapshots(hclog.NewNullLogger())
	if err != nil {
		return err
	}
	_, encoder := raft.NewInmemTransport("") // only asked to spell addresses
	// Raft and the state must agree on the index of the members, or each change of them is refused.
	index := r.Metadata.Image.Version()
	sink, err := snapshots.Create(raftSnapshotVersion, index, r.Metadata.Term, (&Log{self: r.Identity.Node}).alone(), index, encoder)
	if err != nil {
		return err
	}
	return (&state{image: r.Metadata.Image, membership: index}).Persist(sink)
}
