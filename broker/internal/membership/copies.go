package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// A data directory that was moved and one that was copied look alike. What tells them apart is
// whether the original still runs, or has run since.

const (
	// duplicateTimeout is how long a node's last address may be silent before the node counts as
	// moved. It is shorter than a probe, which may be waiting for the result.
	duplicateTimeout = 700 * time.Millisecond
	// maxIncarnations bounds what a broker remembers of starts that never got as far as registering.
	maxIncarnations = 64
)

// checkOriginalIsStopped comes before the port is bound, so whoever answers as this node is another process.
func (n *Node) checkOriginalIsStopped() error {
	address := n.book.Address(n.id)
	if address == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(n.ctx, duplicateTimeout)
	defer cancel()
	other, _, err := peer.ProbeAnonymously(ctx, n.options.Env.Network, n.guard, address)
	if refused, ok := errors.AsType[*peer.RefusedError](err); ok {
		other = refused.By
	}
	if other.Node == n.id {
		return n.duplicateError(address)
	}
	return nil
}

// recordStart precedes the registration, so that the directory never takes its own for another's.
func (n *Node) recordStart() error {
	last, err := n.store.LastIndex()
	if err != nil {
		return err
	}
	return n.store.UpdateNodeState(func(state *raftfsm.NodeState) {
		known := state.Starts.Incarnations
		if len(known) == 1 { // a later start may have copied entries from its peers
			state.Starts.LastIndex = last
		}
		state.Starts.Incarnations = append(slices.Clip(known[max(0, len(known)+1-maxIncarnations):]), n.incarnation)
	})
}

func (n *Node) recordRegistration(epoch int64) error {
	return n.store.UpdateNodeState(func(state *raftfsm.NodeState) {
		state.Starts = metadata.StartHistory{Epoch: epoch, Incarnations: []string{n.incarnation}}
	})
}

// recordStop precedes the request to stop, of which the controller keeps a record too.
func (n *Node) recordStop() error {
	return n.store.UpdateNodeState(func(state *raftfsm.NodeState) { state.Starts.ShutdownRequested = true })
}

// awaitFirstProbes keeps a node that has run before out of Raft until its peers have had their say.
// An older copy could otherwise elect a peer that lacks committed entries, before one that knows
// better has turned it away.
func (n *Node) awaitFirstProbes(ctx context.Context) error {
	select {
	case <-n.probed:
		return n.ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// checkNotOlderCopy fails if the node's last registration was made from another data directory.
func (n *Node) checkNotOlderCopy(last *metadata.Broker) error {
	if n.store.NodeState().Starts.IsOlderCopy(last) {
		return n.olderCopyError()
	}
	return nil
}

func (n *Node) answerIncarnation(context.Context, struct{}) string { return n.incarnation }

// runningElsewhere is the address at which another process than the given one answers as its
// node, or "". Only the node's last known address is asked.
func (n *Node) runningElsewhere(ctx context.Context, process peer.Identity, incarnation string) string {
	answered := n.incarnation
	if process.Node != n.id {
		ctx, cancel := context.WithTimeout(ctx, duplicateTimeout)
		defer cancel()
		err := n.port.Call(ctx, process.Node, peer.Incarnation, struct{}{}, &answered)
		if refused, ok := errors.AsType[*peer.RefusedError](err); ok && refused.By.Node == process.Node && refused.By != process {
			return refused.By.Address
		} else if err != nil {
			return ""
		}
	}
	if answered == incarnation {
		return ""
	}
	return n.book.Address(process.Node)
}

// refusedAsCopy stops this process, unless it is the one that holds the registration. A peer that
// was cut off from it may have met a copy first.
func (n *Node) refusedAsCopy(by peer.Identity, found conflict) {
	switch {
	case found.Kind == olderCopy:
		n.fail(n.olderCopyError())
	case n.registration.Load() == nil:
		n.fail(n.duplicateError(found.RunningAt))
	default:
		n.complaints.Do(func() {
			n.logger.Warn("a peer refuses this broker because a copy of it is running; stop the copy",
				zap.String("peer", by.Address), zap.String("copy", found.RunningAt))
		})
	}
}

func (n *Node) duplicateError(runningAt string) error {
	return fmt.Errorf("this data directory is a copy: %s is already running at %s. To move the broker, stop it there first. "+
		"To add a broker, start with an empty directory. To run copies beside the original, as in a restore drill, "+
		"give them a new secret from `ikada cluster secret`, and name only copies in --join", n.describeSelf(), runningAt)
}

func (n *Node) olderCopyError() error {
	return fmt.Errorf("this data directory is an older copy: %s has gone on from another since it was made. Start that one if it still exists. "+
		"If it is lost, %s. If most voters are such copies, run `ikada cluster recover` on a broker that is up to date", n.describeSelf(), n.adviceToRejoin())
}

func (n *Node) adviceToRejoin() string {
	return fmt.Sprintf("move %s away and start again: the broker rejoins as a new node, and catches up from the others", n.options.Settings.Node().MetadataDir)
}

func (n *Node) describeSelf() string {
	if id := n.store.Identity().Broker; id != metadata.NoBroker {
		return fmt.Sprint("broker ", id)
	}
	return "node " + string(n.id)
}
