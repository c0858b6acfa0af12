package conflict

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/membership/identity"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
)

// A data directory that was moved, which is allowed, looks the same as one that was copied. The only
// difference is whether the original is still running, or has run since.

// duplicateTimeout is how long a node's last address may be silent before the node counts as moved. It is
// shorter than peer.ProbeTimeout, because a probe's handshake may be waiting for the result.
const duplicateTimeout = 700 * time.Millisecond

// CheckOriginalIsStopped fails if a process with this node's ID answers at the node's last address. Call
// it before the cluster port is bound, so that whatever answers is another process.
func CheckOriginalIsStopped(ctx context.Context, network env.Network, authenticator peer.Authenticator, local *identity.Local) error {
	address := local.AddressBook.Address(local.ID)
	if address == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, duplicateTimeout)
	defer cancel()
	other, _, err := peer.ProbeAnonymously(ctx, network, authenticator, address)
	if refused, ok := errors.AsType[*peer.RefusedError](err); ok {
		other = refused.By
	}
	if other.Node == local.ID {
		return local.DuplicateError(address)
	}
	return nil
}

// FirstProbesDone says that this process has probed each of its peers once. It is safe to repeat.
func (d *Detector) FirstProbesDone() { d.closeFirstProbes.Do(func() { close(d.firstProbes) }) }

// awaitFirstProbes keeps a restarted node out of Raft until each peer has had the chance to refuse it.
// An older copy could otherwise vote for a peer that lacks committed entries, before the peer that
// knows it for a copy has stopped it.
func (d *Detector) awaitFirstProbes(ctx context.Context) error {
	notify.Sleep(ctx, time.Until(d.firstProbesDeadline), d.firstProbes)
	return cmp.Or(ctx.Err(), d.Lifetime.Err())
}

// runningElsewhere returns the address at which another process than the given one answers for the same
// node, or "". It asks only the node's last known address.
func (d *Detector) runningElsewhere(ctx context.Context, process peer.Identity, incarnation string) string {
	answered := d.Local.Incarnation
	if process.Node != d.Local.ID {
		ctx, cancel := context.WithTimeout(ctx, duplicateTimeout)
		defer cancel()
		err := d.Port.Call(ctx, process.Node, peer.Incarnation, struct{}{}, &answered)
		if refused, ok := errors.AsType[*peer.RefusedError](err); ok && refused.By.Node == process.Node && refused.By != process {
			return refused.By.Address
		} else if err != nil {
			return ""
		}
	}
	if answered == incarnation {
		return ""
	}
	return d.Local.AddressBook.Address(process.Node)
}

// handleRefusalAsCopy stops this process because a peer has found it to be a copy. A registered process
// that is called a duplicate goes on: it is the original, and the peer has merely met the copy first.
func (d *Detector) handleRefusalAsCopy(by peer.Identity, found conflict) {
	switch {
	case found.Kind == olderCopy:
		d.Fail(d.Local.OlderCopyError())
	case !d.Registered():
		d.Fail(d.Local.DuplicateError(found.RunningAt))
	default:
		d.copyWarnings.Do(func() {
			d.Logger.Warn("a peer refuses this broker because a copy of it is running; stop the copy",
				zap.String("peer", by.Address), zap.String("copy", found.RunningAt))
		})
	}
}
