// Package conflict detects nodes that have this cluster's ID but must not take part in it. Raft assumes
// that a node ID stands for one disk that never goes back in time. Copying or restoring a data
// directory breaks that assumption, and a quorum recovery starts a second log under the same cluster ID.
//
// There are four kinds of conflict:
//
//   - A duplicate is a process whose node is already running elsewhere, on a copy of the same directory.
//   - An older copy is a directory whose node has run on another directory since the copy was made.
//   - Two nodes have diverged if they have committed different metadata.
//   - Two nodes are of different cluster epochs if a quorum recovery separates them.
//
// A copy stops (copies.go). A node whose cluster epoch has been superseded restarts, and joins the new
// one (epochs.go). Where neither side can give way, the cluster is split, which is reported to the
// operator (splits.go). The [Detector] learns of conflicts from every handshake and failed probe, and
// from the exchange that follows each handshake between members (verify.go).
//
// The Detector also reports seeds that link this cluster to one with another ID (other_clusters.go).
package conflict

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/broker/internal/membership/identity"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/raftfsm"
)

// reportInterval is the shortest time between two log lines of one kind. A conflict is met again at every redial.
const reportInterval = 10 * time.Second

// Options is what a Detector works with. Every field is required.
type Options struct {
	// Lifetime ends when the node stops or fails.
	Lifetime      context.Context
	Network       env.Network
	Authenticator peer.Authenticator
	Local         *identity.Local
	Port          *peer.Port
	Log           *raftfsm.Log
	// Registered reports whether this process has registered with the controller.
	Registered func() bool
	// QuorumReachable reports whether a majority of the voters answers.
	QuorumReachable func(context.Context) bool
	Logger          *zap.Logger
	// Fail stops the node.
	Fail func(error)
}

// Detector finds the conflicts between this node and others, and acts on them. It implements peer.ProcessVerifier.
type Detector struct {
	Options
	// incarnations maps a node ID to the incarnation that was last accepted for it.
	incarnations sync.Map
	// splits maps an address to a split.
	splits                     sync.Map
	copyWarnings, splitReports rate.Sometimes
	superseding                sync.Once

	// otherClusters maps an admin.OtherCluster to the time at which it was last seen.
	otherClusters       sync.Map
	otherClusterReports rate.Sometimes
	callerChecks        *rate.Limiter

	// Raft connections wait until firstProbes is closed, but not beyond firstProbesDeadline.
	firstProbes         chan struct{}
	closeFirstProbes    sync.Once
	firstProbesDeadline time.Time
}

// NewDetector returns a Detector, and registers its stream on the port, which must not be open yet.
func NewDetector(options Options) *Detector {
	d := &Detector{Options: options, firstProbes: make(chan struct{}), firstProbesDeadline: time.Now().Add(peer.ProbeTimeout)}
	d.copyWarnings.Interval, d.splitReports.Interval = reportInterval, reportInterval
	d.otherClusterReports.Interval, d.callerChecks = reportInterval, rate.NewLimiter(callerChecksPerSecond, callerChecksPerSecond)
	if d.Local.Store.NodeState().Starts.Epoch == 0 { // A node that has never registered cannot be an older copy.
		d.FirstProbesDone()
	}
	peer.Serve(d.Port, peer.Incarnation, func(context.Context, struct{}) string { return d.Local.Incarnation })
	return d
}

// CheckProbeError acts on the conflict, if any, that made a probe fail.
func (d *Detector) CheckProbeError(err error) {
	if refused, ok := errors.AsType[*peer.RefusedError](err); ok {
		d.CheckClusterEpoch(refused.By)
	}
	if diverged, ok := errors.AsType[*divergedError](err); ok {
		d.stopIfOutvoted(diverged)
	}
}
