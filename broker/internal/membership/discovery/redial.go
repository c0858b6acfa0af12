package discovery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

const (
	// RedialInterval is the longest pause between two rounds of probes.
	RedialInterval = time.Second
	// LoopbackRedialInterval replaces it on loopback while no leader is known. A leader's Raft transport
	// redials its followers as often. So a new node on loopback need not listen for long before it
	// founds a cluster (see package bootstrap).
	LoopbackRedialInterval = 100 * time.Millisecond
	// forgetAfter is how long a node's address is kept although it is not a Raft member, as it may be
	// about to become one.
	forgetAfter = time.Minute
	// warningInterval is the shortest time between two warnings.
	warningInterval = 10 * time.Second
)

// ConflictDetector is told what the probes find. It is a *conflict.Detector.
type ConflictDetector interface {
	CheckProbeError(err error)
	// CheckSeed reports whether a seed's error shows it to be of another cluster.
	CheckSeed(seed string, err error) bool
	FirstProbesDone()
}

// Broker is this node's broker. It is a *lifecycle.Manager.
type Broker interface {
	// Unready returns "" only if the broker is up to date with the metadata log.
	Unready() string
	// HintLeader passes on a node's claim to be the controller.
	HintLeader(node metadata.NodeID)
}

// RedialerOptions is what a Redialer works with. Every field but Seeds is required.
type RedialerOptions struct {
	Prober      Prober
	Seeds       []string
	AddressBook *peer.AddressBook
	Gossip      *Gossip
	Log         *raftfsm.Log
	Conflicts   ConflictDetector
	Broker      Broker
	// Wake starts the next round of probes at once.
	Wake   *notify.Signal
	Logger *zap.Logger
	// Fail stops the node.
	Fail func(error)
}

// Redialer keeps probing the seeds and saved peers that gossip has lost. memberlist forgets a dead node,
// so by itself it would never heal after a long network partition.
type Redialer struct {
	RedialerOptions
	self metadata.NodeID
	// seedNodes maps a seed to the ID of the node that last answered there.
	seedNodes sync.Map
	// foreignSeeds maps a seed to the time at which a node of another cluster last answered there. Such a
	// seed is probed even if its name also stands for a member, so that the report of it stays current.
	foreignSeeds sync.Map
	warnings     rate.Sometimes
}

// NewRedialer returns a Redialer that does nothing until Run.
func NewRedialer(options RedialerOptions) *Redialer {
	return &Redialer{RedialerOptions: options, self: options.Prober.Port.Self().Node, warnings: rate.Sometimes{Interval: warningInterval}}
}

// Run probes in rounds until ctx ends. The node must belong to a cluster.
func (r *Redialer) Run(ctx context.Context) {
	backoff := notify.Backoff{Limit: RedialInterval}
	if r.Prober.Port.ListenAddr().IP.IsLoopback() {
		backoff.Limit = LoopbackRedialInterval
	}
	for {
		woken := r.Wake.Next()
		leaderless := r.Log.Leader() == ""
		r.Prober.ProbeAll(ctx, r.targets(leaderless), r.handleResult)
		r.Conflicts.FirstProbesDone()
		wait := backoff.Next()
		if !leaderless {
			r.forgetFormerMembers()
			backoff.Reset()
			wait = RedialInterval
		}
		if !notify.Sleep(ctx, wait, woken) {
			return
		}
	}
}

// targets returns the names to probe. While no leader is known that is all of them, since any may be it.
func (r *Redialer) targets(leaderless bool) []string {
	gossiped, saved := r.Gossip.Members(), r.AddressBook.Addresses()
	wanted := func(node metadata.NodeID) bool { return node != r.self && (leaderless || len(gossiped[node]) == 0) }
	targets := map[string]bool{}
	for _, seed := range r.Seeds {
		if node, known := r.seedNodes.Load(seed); !known || leaderless || wanted(node.(metadata.NodeID)) {
			targets[seed] = true
		}
		if seen, foreign := r.foreignSeeds.Load(seed); foreign && time.Since(seen.(time.Time)) < forgetAfter {
			targets[seed] = true
		}
	}
	for node, address := range saved {
		if wanted(node) {
			targets[address] = true
		}
	}
	// Gossip may be stale, so a new address gets into the address book only if a probe confirms it.
	for node, addresses := range gossiped {
		for _, address := range addresses {
			if node != r.self && address != saved[node] {
				targets[address] = true
			}
		}
	}
	return slices.Collect(maps.Keys(targets))
}

func (r *Redialer) handleResult(name string, result ProbeResult) {
	if slices.Contains(r.Seeds, name) && r.Conflicts.CheckSeed(name, result.Err) {
		r.foreignSeeds.Store(name, time.Now())
	}
	if result.Err != nil {
		r.handleError(result.Err)
		return
	}
	if result.Cluster == "" {
		return
	}
	if slices.Contains(r.Seeds, name) {
		r.seedNodes.Store(name, result.Node)
	}
	if result.IsController {
		r.Broker.HintLeader(result.Node)
	}
	if result.Node != r.self && len(r.Gossip.Members()[result.Node]) == 0 {
		r.Gossip.join(result.Node)
	}
}

// handleError reports a peer that refuses this node. It stops the node if its own cluster has moved to
// a level that this binary does not support.
func (r *Redialer) handleError(err error) {
	r.Conflicts.CheckProbeError(err)
	warn := func(reason string) {
		r.warnings.Do(func() { r.Logger.Warn("a seed or peer refuses this node", zap.String("reason", reason)) })
	}
	self := r.Prober.Port.Self()
	switch refused, ok := errors.AsType[*peer.RefusedError](err); {
	case ok && refused.By.Cluster == self.Cluster && !self.Levels.Supports(refused.By.Levels.InForce):
		r.Fail(refused)
	case ok:
		warn(refused.Reason)
	case errors.Is(err, peer.ErrSecret):
		warn(err.Error())
	}
}

// forgetFormerMembers drops the addresses of nodes that have left both Raft and gossip.
func (r *Redialer) forgetFormerMembers() {
	members, gossiped := r.Log.Members(), r.Gossip.Members()
	if r.Broker.Unready() != "" { // The list of members may be stale.
		return
	}
	for node := range r.AddressBook.Addresses() {
		if len(gossiped[node]) == 0 && !slices.ContainsFunc(members, func(m raftfsm.Member) bool { return m.Node == node }) {
			r.AddressBook.Forget(node, time.Now().Add(-forgetAfter))
		}
	}
}
