package conflict

import (
	"context"
	"errors"
	"net"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

const maxProcessInfoBytes = 64 << 10

// ProcessInfo follows the handshake on every connection between members, first from the caller and then
// from the callee. The handshake identifies a data directory, which can be copied. This identifies the
// process and what it has applied, so that no copy gets as far as Raft or a partition.
type ProcessInfo struct {
	Incarnation string                `cbor:"1,keyasint"`
	Starts      metadata.StartHistory `cbor:"2,keyasint"`
	History     metadata.History      `cbor:"3,keyasint"`
	// HasController says that the sender knows a Raft leader.
	HasController bool `cbor:"4,keyasint,omitempty"`
	// Conflict is set in the callee's answer if it rejects the connection.
	Conflict *conflict `cbor:"5,keyasint,omitempty"`
}

// conflict is the reason why a node will not talk to a process of its own cluster.
type conflict struct {
	Kind kind `cbor:"1,keyasint"`
	// RunningAt is the address of the other process, if Kind is duplicate.
	RunningAt string `cbor:"2,keyasint,omitempty"`
}

// kind is one of the conflicts that the package's documentation describes. The numbers are sent to peers.
type kind uint8

const (
	diverged  kind = 1
	olderCopy kind = 2
	duplicate kind = 3
)

var errCopy = errors.New("one of the two runs on a copy of a data directory")

// VerifyCallee implements peer.ProcessVerifier.
func (d *Detector) VerifyCallee(ctx context.Context, conn net.Conn, callee peer.Identity, stream peer.Stream, atSavedAddress bool) error {
	own, err := d.processInfo(ctx, stream)
	if err == nil {
		err = frame.Write(conn, own)
	}
	var theirs ProcessInfo
	if err == nil {
		err = frame.Read(conn, maxProcessInfoBytes, &theirs)
	}
	if err != nil {
		return err
	}
	if theirs.Conflict != nil && theirs.Conflict.Kind != diverged {
		d.handleRefusalAsCopy(callee, *theirs.Conflict)
		return errCopy
	}
	if atSavedAddress { // That is where runningElsewhere would ask, so the callee is not a duplicate.
		d.incarnations.Store(callee.Node, theirs.Incarnation)
	}
	found := theirs.Conflict
	if found == nil {
		found = d.findConflict(ctx, callee, own, theirs)
	}
	return d.refuse(callee, theirs, found)
}

// VerifyCaller implements peer.ProcessVerifier.
func (d *Detector) VerifyCaller(ctx context.Context, conn net.Conn, caller peer.Identity, stream peer.Stream) error {
	var theirs ProcessInfo
	if err := frame.Read(conn, maxProcessInfoBytes, &theirs); err != nil {
		return err
	}
	own, err := d.processInfo(ctx, stream)
	if err != nil {
		return err
	}
	own.Conflict = d.findConflict(ctx, caller, own, theirs)
	return errors.Join(d.refuse(caller, theirs, own.Conflict), frame.Write(conn, own))
}

// processInfo describes this process. For a Raft connection it first waits for the first probes.
func (d *Detector) processInfo(ctx context.Context, stream peer.Stream) (ProcessInfo, error) {
	if stream == peer.Raft {
		if err := d.awaitFirstProbes(ctx); err != nil {
			return ProcessInfo{}, err
		}
	}
	return ProcessInfo{
		Incarnation: d.Local.Incarnation, Starts: d.Local.Store.NodeState().Starts, History: d.Log.History(), HasController: d.Log.Leader() != "",
	}, nil
}

// findConflict returns nil if the other process is acceptable. It compares the metadata histories first,
// because if they have diverged, this node's record of the other's registration means nothing.
func (d *Detector) findConflict(ctx context.Context, other peer.Identity, own, theirs ProcessInfo) *conflict {
	switch known, _ := d.incarnations.Load(other.Node); {
	case own.History.DivergesFrom(theirs.History):
		return &conflict{Kind: diverged}
	case known != theirs.Incarnation:
		if address := d.runningElsewhere(ctx, other, theirs.Incarnation); address != "" {
			return &conflict{duplicate, address}
		}
	}
	if theirs.Starts.IsOlderCopy(d.Log.Registration(other.Node)) {
		return &conflict{Kind: olderCopy}
	}
	d.incarnations.Store(other.Node, theirs.Incarnation)
	return nil
}

// refuse reports a conflict with another process, and returns the error that closes the connection. It
// returns nil if found is nil.
func (d *Detector) refuse(other peer.Identity, theirs ProcessInfo, found *conflict) error {
	switch {
	case found == nil:
		return nil
	case found.Kind == diverged:
		err := &divergedError{other.Address, theirs.HasController}
		d.recordSplit(other, "their metadata has diverged")
		// This node may follow a leader that it has diverged from, if that was elected before it had written
		// the entries that differ.
		if other.Node == d.Log.Leader() && d.runningElsewhere(d.Lifetime, other, theirs.Incarnation) == "" {
			d.Fail(err)
		}
		return err
	}
	// A process at its node's own address has most likely ended, and its handshake was slow to arrive. If it
	// is a copy after all, it says so itself when it exits.
	if other.Address == d.Local.AddressBook.Address(other.Node) {
		return errCopy
	}
	d.copyWarnings.Do(func() {
		d.Logger.Warn("refused a process that runs on a copy of a broker's data directory",
			zap.String("address", other.Address), zap.String("node", string(other.Node)))
	})
	return errCopy
}
