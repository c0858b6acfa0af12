package membership

import (
	"context"
	"errors"
	"fmt"
	"net"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

const maxIntroductionBytes = 64 << 10

// processInfo follows the handshake on every connection between members, first from the caller
// and then from the callee. The handshake names a data directory, which can be copied; this names
// the process and what it has applied, so that no copy reaches Raft or a partition.
type processInfo struct {
	Incarnation   string                `cbor:"1,keyasint"`
	Starts        metadata.StartHistory `cbor:"2,keyasint"`
	History       metadata.History      `cbor:"3,keyasint"`
	HasController bool                  `cbor:"4,keyasint,omitempty"`
	// Conflict is the callee's reason for hanging up.
	Conflict *conflict `cbor:"5,keyasint,omitempty"`
}

// conflict is why a node will not talk to a process of its own cluster.
type conflict struct {
	Kind conflictKind `cbor:"1,keyasint"`
	// RunningAt is where the other process of a duplicate is.
	RunningAt string `cbor:"2,keyasint,omitempty"`
}

type conflictKind uint8

const (
	// diverged means that the two have committed different metadata.
	diverged conflictKind = 1
	// olderCopy means that the process's node has run from another data directory since this one was made.
	olderCopy conflictKind = 2
	// duplicate means that the process's node is already running elsewhere.
	duplicate conflictKind = 3
)

// divergedError is a failed introduction to a node that has committed other metadata.
type divergedError struct {
	address       string
	hasController bool
}

func (e *divergedError) Error() string {
	return fmt.Sprintf("%v: %s has committed other changes, as happens when a quorum includes brokers that were restored from older copies", raftfsm.ErrDiverged, e.address)
}

func (e *divergedError) Unwrap() error { return raftfsm.ErrDiverged }

var errCopy = errors.New("one of the two runs on a copy of a data directory")

// introducer is the Node as a peer.Introducer.
type introducer struct{ *Node }

func (n introducer) VerifyCallee(ctx context.Context, conn net.Conn, callee peer.Identity, stream peer.Stream, atSavedAddress bool) error {
	own, err := n.introduce(ctx, stream)
	if err == nil {
		err = frame.Write(conn, own)
	}
	var theirs processInfo
	if err == nil {
		err = frame.Read(conn, maxIntroductionBytes, &theirs)
	}
	if err != nil {
		return err
	}
	if theirs.Conflict != nil && theirs.Conflict.Kind != diverged {
		n.refusedAsCopy(callee, *theirs.Conflict)
		return errCopy
	}
	if atSavedAddress {
		n.incarnations.Store(callee.Node, theirs.Incarnation)
	}
	found := theirs.Conflict
	if found == nil {
		found = n.findConflict(ctx, callee, own, theirs)
	}
	return n.refuse(callee, theirs, found)
}

func (n introducer) VerifyCaller(ctx context.Context, conn net.Conn, caller peer.Identity, stream peer.Stream) error {
	var theirs processInfo
	if err := frame.Read(conn, maxIntroductionBytes, &theirs); err != nil {
		return err
	}
	own, err := n.introduce(ctx, stream)
	if err != nil {
		return err
	}
	own.Conflict = n.findConflict(ctx, caller, own, theirs)
	return errors.Join(n.refuse(caller, theirs, own.Conflict), frame.Write(conn, own))
}

// introduce waits for Start, since Raft dials as soon as it runs.
func (n *Node) introduce(ctx context.Context, stream peer.Stream) (processInfo, error) {
	select {
	case <-n.started:
	case <-ctx.Done():
		return processInfo{}, ctx.Err()
	}
	if stream == peer.Raft {
		if err := n.awaitFirstProbes(ctx); err != nil {
			return processInfo{}, err
		}
	}
	return processInfo{Incarnation: n.incarnation, Starts: n.store.NodeState().Starts, History: n.log.History(), HasController: n.log.Leader() != ""}, nil
}

// findConflict looks at the histories first: what this node knows of the other's starts means
// nothing if they have diverged.
func (n *Node) findConflict(ctx context.Context, other peer.Identity, own, theirs processInfo) *conflict {
	switch known, _ := n.incarnations.Load(other.Node); {
	case own.History.DivergesFrom(theirs.History):
		return &conflict{Kind: diverged}
	case known != theirs.Incarnation:
		if address := n.runningElsewhere(ctx, other, theirs.Incarnation); address != "" {
			return &conflict{duplicate, address}
		}
	}
	if theirs.Starts.IsOlderCopy(n.log.Registration(other.Node)) {
		return &conflict{Kind: olderCopy}
	}
	n.incarnations.Store(other.Node, theirs.Incarnation)
	return nil
}

// refuse logs a conflict, and is nil if there is none.
func (n *Node) refuse(other peer.Identity, theirs processInfo, found *conflict) error {
	switch {
	case found == nil:
		return nil
	case found.Kind == diverged:
		err := &divergedError{other.Address, theirs.HasController}
		n.noteSplit(other, "their metadata has diverged")
		// It was elected before it had written anything that diverges.
		if other.Node == n.log.Leader() && n.runningElsewhere(n.ctx, other, theirs.Incarnation) == "" {
			n.fail(err)
		}
		return err
	}
	n.complaints.Do(func() {
		n.logger.Warn("refused a process that runs on a copy of a broker's data directory",
			zap.String("address", other.Address), zap.String("node", string(other.Node)))
	})
	return errCopy
}
