package raftfsm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
)

// ErrDiverged means that this node and the rest of its cluster have committed different metadata. Raft
// rules that out, unless a quorum includes nodes that were restored from older copies of their disks.
var ErrDiverged = errors.New("this broker's metadata has diverged from the cluster's")

// appliedSuffix, added to the store's directory, names the appliedFile. It is outside that directory
// because it also describes the partition data, and so must outlast a store that is lost or replaced.
const appliedSuffix = ".applied"

// appliedFile records how far a data directory has applied the log. Raft does not store its commit
// index, so after a restart it would let a leader overwrite any entry. The file is written after each
// change and is never synced, so it may be behind but is never ahead.
type appliedFile struct {
	Cluster      string                `cbor:"1,keyasint"`
	ClusterEpoch metadata.ClusterEpoch `cbor:"2,keyasint,omitzero"`
	Node         metadata.NodeID       `cbor:"3,keyasint"`
	History      metadata.History      `cbor:"4,keyasint"`
	// Brokers has the registrations, so that a node can recognise an older copy of a peer before it has
	// replayed its log.
	Brokers []*metadata.Broker `cbor:"5,keyasint,omitempty"`
}

// readApplied returns the zero value if the file is missing or corrupt.
func (s *Store) readApplied() appliedFile {
	var applied appliedFile
	if data, err := s.options.Env.FS.ReadAll(s.options.Dir + appliedSuffix); err != nil || frame.Open(frame.TrimTrailing(data), &applied) != nil {
		return appliedFile{}
	}
	return applied
}

// belongsTo reports whether the file was written by the store with this identity, and not by an earlier one.
func (a appliedFile) belongsTo(store Identity) bool {
	return a.Cluster == store.Cluster && a.ClusterEpoch == store.ClusterEpoch && a.Node == store.Node
}

// loadApplied reads the appliedFile. It fails if the store ends before what that says was applied,
// which means that only the store has been restored from an older copy.
func (l *Log) loadApplied() error {
	identity := l.store.Identity()
	applied := l.store.readApplied()
	if applied.Cluster == identity.Cluster {
		l.applied = applied
	}
	if !applied.belongsTo(identity) {
		return nil
	}
	last, err := l.store.LastIndex()
	if err == nil && last < applied.History.Version {
		err = fmt.Errorf("%s is an older copy: it ends at entry %d, and this data directory had reached %d; move it away and start again, "+
			"to copy the metadata from the other brokers, or run `ikada cluster recover` if none has it", l.store.options.Dir, last, applied.History.Version)
	}
	return err
}

// History returns the furthest that this data directory has applied the log, in this process or an earlier one.
func (l *Log) History() metadata.History {
	if image := l.storedImage(); l.supersedesApplied(image) {
		return image.History()
	}
	return l.applied.History
}

// Registration returns a node's latest registration that this data directory has applied, in this process
// or an earlier one. It returns nil if there is none.
func (l *Log) Registration(node metadata.NodeID) *metadata.Broker {
	image := l.storedImage()
	brokers := image.Brokers()
	if !l.supersedesApplied(image) && l.applied.ClusterEpoch == l.store.Identity().ClusterEpoch {
		brokers = slices.Values(l.applied.Brokers)
	}
	for broker := range brokers {
		if broker.Node == node {
			return broker
		}
	}
	return nil
}

// supersedesApplied reports whether image is at least as new as the appliedFile was at the start. It is
// not while the log is being replayed, or copied again from the leader.
func (l *Log) supersedesApplied(image *metadata.Image) bool {
	cluster := image.Cluster()
	return cluster.ID != "" && (cluster.Epoch != l.applied.ClusterEpoch || image.Version() >= l.applied.History.Version)
}

// saveApplied keeps the file up to date until the Log closes.
func (l *Log) saveApplied() {
	var saved *metadata.Image
	for closing := false; ; {
		changed := l.Changed()
		if image := l.storedImage(); image != saved && len(image.History().Terms) > 0 && l.supersedesApplied(image) {
			// The file may be behind, so a full disk is no reason to stop.
			if err := l.writeApplied(image); err != nil && !vfs.IsOutOfSpace(err) {
				l.fail(l.store.writeFailed(err))
				return
			}
			saved = image
		}
		if closing {
			return
		}
		select {
		case <-changed:
		case <-l.ctx.Done():
			closing = true
		}
	}
}

// writeApplied overwrites the file in place. It does not truncate it first, or a crash could leave it empty.
func (l *Log) writeApplied(image *metadata.Image) error {
	data := frame.Seal(appliedFile{image.Cluster().ID, image.Cluster().Epoch, l.self, image.History(), slices.Collect(image.Brokers())})
	return vfs.With(l.store.options.Env.FS, l.store.options.Dir+appliedSuffix, vfs.Ensure, func(file vfs.File) error {
		_, err := file.WriteAt(data, 0)
		return err
	})
}

// checkSnapshotHistory fails if a leader sends a snapshot whose history diverges from this node's. The
// check cannot wait for the state machine, because Raft replaces the stored snapshot first.
func (l *Log) checkSnapshotHistory(snapshot []byte) error {
	first, err := readChunk(bytes.NewReader(snapshot))
	if err != nil {
		return nil // The state machine will report what is wrong with it.
	}
	sent := metadata.History{Version: first.Progress.Version}
	for _, record := range first.Records {
		if record.ControllerTerm != nil {
			sent.Terms = append(sent.Terms, *record.ControllerTerm)
		}
	}
	if sent.DivergesFrom(l.History()) {
		return fmt.Errorf("%w: the controller's snapshot has other changes than those that were committed", ErrDiverged)
	}
	return nil
}

// checkCommittedEntries fails if a leader sends entries that differ from those that this node knows to be
// committed. Raft would overwrite them or, if the terms match, go on as if they were the same.
func (l *Log) checkCommittedEntries(request *raft.AppendEntriesRequest) error {
	if len(request.Entries) == 0 {
		return nil
	}
	committed := l.storedImage().Version()
	if l.applied.belongsTo(l.store.Identity()) {
		committed = max(committed, l.applied.History.Version)
	}
	if request.Term < l.Term() { // The sender is a deposed leader, which Raft rejects anyway.
		return nil
	}
	for _, sent := range request.Entries {
		var own raft.Log
		if sent.Index > committed || l.store.db.GetLog(sent.Index, &own) != nil {
			continue
		}
		if own.Term != sent.Term || own.Type != sent.Type || !bytes.Equal(own.Data, sent.Data) {
			return errOtherEntry(sent.Index)
		}
	}
	return nil
}
