package raftfsm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
)

// ErrDiverged is the failure of a node whose cluster has committed other metadata than it has.
var ErrDiverged = errors.New("this broker's metadata has diverged from the cluster's")

// appliedSuffix names a file beside the store. It describes the partition data too, so it outlasts
// a store that is lost or replaced.
const appliedSuffix = ".applied"

// appliedFile records how far a data directory has applied the log. Raft does not store what is
// committed, so after a restart it would let a leader overwrite any entry. The file is written
// after each change and never flushed: it may know too little, but never too much.
type appliedFile struct {
	Cluster      string                `cbor:"1,keyasint"`
	ClusterEpoch metadata.ClusterEpoch `cbor:"2,keyasint,omitzero"`
	Node         metadata.NodeID       `cbor:"3,keyasint"`
	History      metadata.History      `cbor:"4,keyasint"`
	// Brokers has the registrations, by which a node that has just started knows an older copy of a peer.
	Brokers []*metadata.Broker `cbor:"5,keyasint,omitempty"`
}

// readApplied takes a file that is missing or damaged for one that knows nothing.
func readApplied(dir string) appliedFile {
	var applied appliedFile
	if data, err := os.ReadFile(dir + appliedSuffix); err != nil || frame.Open(frame.TrimTrailing(data), &applied) != nil {
		return appliedFile{}
	}
	return applied
}

// belongsTo reports whether the file was written beside this very store.
func (a appliedFile) belongsTo(store Identity) bool {
	return a.Cluster == store.Cluster && a.ClusterEpoch == store.ClusterEpoch && a.Node == store.Node
}

// loadApplied fails if the store alone has been restored from an older copy.
func (l *Log) loadApplied() error {
	identity := l.store.Identity()
	applied := readApplied(l.store.dir)
	if applied.Cluster == identity.Cluster {
		l.applied = applied
	}
	if !applied.belongsTo(identity) {
		return nil
	}
	last, err := l.store.LastIndex()
	if err == nil && last < applied.History.Version {
		err = fmt.Errorf("%s is an older copy: it ends at entry %d, and this data directory had reached %d; move it away and start again, "+
			"to copy the metadata from the other brokers, or run `ikada cluster recover` if none has it", l.store.dir, last, applied.History.Version)
	}
	return err
}

// History is the furthest that this data directory has applied the log, in this process or an earlier one.
func (l *Log) History() metadata.History {
	if image := l.Image(); l.supersedesApplied(image) {
		return image.History()
	}
	return l.applied.History
}

// Registration is the latest that this data directory has applied for a node, or nil.
func (l *Log) Registration(node metadata.NodeID) *metadata.Broker {
	image := l.Image()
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

// supersedesApplied is false while the log is being replayed, or copied again.
func (l *Log) supersedesApplied(image *metadata.Image) bool {
	cluster := image.Cluster()
	return cluster.ID != "" && (cluster.Epoch != l.applied.ClusterEpoch || image.Version() >= l.applied.History.Version)
}

// saveApplied keeps the file up to date until the Log closes.
func (l *Log) saveApplied() {
	var saved *metadata.Image
	for closing := false; ; {
		changed := l.Changed()
		if image := l.Image(); image != saved && len(image.History().Terms) > 0 && l.supersedesApplied(image) {
			if err := l.writeApplied(image); err != nil {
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

// writeApplied overwrites the file in place, so that it is never empty.
func (l *Log) writeApplied(image *metadata.Image) error {
	file, err := os.OpenFile(l.store.dir+appliedSuffix, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(frame.Seal(appliedFile{image.Cluster().ID, image.Cluster().Epoch, l.self, image.History(), slices.Collect(image.Brokers())}))
	return errors.Join(err, file.Close())
}

// checkSnapshotHistory fails if a leader sends a snapshot of another history. Raft would replace this
// node's own with it before the state machine sees a byte.
func (l *Log) checkSnapshotHistory(rpc *raft.RPC) error {
	var head bytes.Buffer
	first, err := readChunk(io.TeeReader(rpc.Reader, &head))
	rpc.Reader = io.MultiReader(&head, rpc.Reader)
	if err != nil {
		return nil // the state machine reports what is wrong with it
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

// checkCommittedEntries fails if a leader sends other entries than those that this node knows to be
// committed. Raft would overwrite them, or keep its own and go on as if they were the same.
func (l *Log) checkCommittedEntries(request *raft.AppendEntriesRequest) error {
	if len(request.Entries) == 0 {
		return nil
	}
	committed := l.Image().Version()
	if l.applied.belongsTo(l.store.Identity()) {
		committed = max(committed, l.applied.History.Version)
	}
	if request.Term < l.Term() { // a deposed leader, whom Raft refuses
		return nil
	}
	for _, sent := range request.Entries {
		var own raft.Log
		if sent.Index > committed || l.store.bolt.GetLog(sent.Index, &own) != nil {
			continue
		}
		if own.Term != sent.Term || own.Type != sent.Type || !bytes.Equal(own.Data, sent.Data) {
			return fmt.Errorf("%w: the controller has another entry %d than the one that was committed", ErrDiverged, sent.Index)
		}
	}
	return nil
}
