package controller

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// activeController is one spell of being the controller. Nothing in it outlives the spell.
type activeController struct {
	Options
	raftTerm uint64
	// termID names the term in the metadata's history.
	termID  uint64
	metrics *Metrics
	// ctx ends with the term.
	ctx    context.Context
	tasks  *errgroup.Group
	writer *writer
	// reportedLost counts the partitions without a complete copy, as recoverPartitions last found them.
	reportedLost int

	mu         sync.Mutex
	heartbeats HeartbeatTracker
	// prepared holds the answers of the leaders that were asked to hand over.
	prepared PreparedTransfers
	// heartbeatsChanged is raised when the roster changes.
	heartbeatsChanged notify.Signal
}

// activate expects a barrier of this term to have been applied.
func activate(ctx context.Context, options Options, number uint64, tally *Metrics) *activeController {
	t := &activeController{Options: options, raftTerm: number, termID: rand.Uint64(), metrics: tally}
	t.tasks, t.ctx = errgroup.WithContext(ctx)
	t.writer = &writer{queue: make(chan job), stopped: t.ctx.Done(), begin: t.newDraft, commit: t.commit}
	t.heartbeats = HeartbeatTracker{config.BrokerSessionTimeout.Get(t.Settings), map[metadata.NodeID]brokerSession{}}
	known := map[metadata.NodeID]bool{}
	for _, member := range t.Log.Members() {
		known[member.Node] = true
	}
	for broker := range t.Log.Image().Brokers() {
		known[broker.Node] = true
	}
	last, age := t.LastHeartbeatResponse()
	for node := range known {
		t.heartbeats.inherit(node, last.Overdue[node]+age)
	}
	for node := range known {
		t.tasks.Go(func() error {
			t.probe(t.ctx, node)
			return nil
		})
	}
	for _, task := range []func(context.Context) error{t.writer.run, t.advanceSessions, t.fenceAndUnfence, t.manageQuorum, t.runUncleanRecovery, t.completeReassignments, t.runPeriodicTasks} {
		t.tasks.Go(func() error { return task(t.ctx) })
	}
	return t
}

func (a *activeController) newDraft() *Draft {
	a.mu.Lock()
	defer a.mu.Unlock()
	return &Draft{image: a.Log.Image(), static: a.Settings, expired: a.heartbeats.Expired(), transfers: newTransferState(a.prepared, time.Now())}
}

func (a *activeController) commit(ctx context.Context, base uint64, records []metadata.Record) (uint64, error) {
	if len(records) > 0 {
		before := a.Log.Image()
		if err := a.Log.Propose(ctx, a.raftTerm, base, WithControllerTerm(before, a.termID, records)); err != nil {
			return 0, err
		}
		after := a.Log.Image()
		for _, p := range a.metrics.add(before, records) {
			a.Logger.Warn("elected a leader that may lack acknowledged records",
				zap.String("topic", before.Topic(p.Key.Topic).Name), zap.Int32("partition", p.Key.Partition), zap.Int32("leader", p.Leader))
		}
		return after.Version(), nil
	}
	if err := a.Log.Barrier(ctx); err != nil {
		return 0, err
	}
	if a.Log.Image().Version() != base { // another node has led in between
		return 0, raftfsm.ErrStale
	}
	return base, nil
}

// submit is for the controller's own initiatives. It can fail only by the term's end.
func (a *activeController) submit(ctx context.Context, decision func(*Draft)) {
	_, _ = a.writer.submit(ctx, func(d *Draft) error {
		decision(d)
		return nil
	})
}

func (a *activeController) advanceSessions(ctx context.Context) error {
	tick := a.heartbeats.sessionTimeout / 12
	for last := time.Now(); notify.Sleep(ctx, tick, nil); {
		now := time.Now()
		a.mu.Lock()
		a.heartbeats.Advance(now.Sub(last), tick)
		a.mu.Unlock()
		a.heartbeatsChanged.Raise()
		last = now
	}
	return ctx.Err()
}

// onEveryChange runs act now, and again after each change of the roster or the log.
func (a *activeController) onEveryChange(ctx context.Context, act func()) error {
	for {
		heard, applied := a.heartbeatsChanged.Next(), a.Log.Changed()
		act()
		select {
		case <-heard:
		case <-applied:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (a *activeController) fenceAndUnfence(ctx context.Context) error {
	return a.onEveryChange(ctx, func() {
		a.mu.Lock()
		image := a.Log.Image()
		toFence, toUnfence := a.heartbeats.Review(image)
		lastBeats := map[BrokerIDAndEpoch]Heartbeat{}
		for _, p := range toFence {
			lastBeats[p] = a.heartbeats.sessions[image.Broker(p.Broker).Node].last
		}
		a.mu.Unlock()
		if len(toFence)+len(toUnfence) == 0 {
			return
		}
		a.submit(ctx, func(d *Draft) {
			for _, p := range toFence {
				a.Logger.Info("fencing a broker that has stopped or fallen silent", zap.Int32("broker", p.Broker))
				RecordAppliedVersion(d, p, lastBeats[p])
				Fence(d, p)
			}
			for _, p := range toUnfence {
				a.Logger.Info("a broker is live", zap.Int32("broker", p.Broker))
				Unfence(d, p)
			}
		})
	})
}

func (a *activeController) raftNodes() ([]RaftNode, raftfsm.Progress) {
	progress := a.Log.Progress()
	image, members := a.Log.Image(), a.Log.Members()
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.heartbeats.raftNodes(image, members, progress.ConfigurationIndex), progress
}

func (a *activeController) manageQuorum(ctx context.Context) error {
	return a.onEveryChange(ctx, func() {
		nodes, progress := a.raftNodes()
		next := NextQuorumChange(nodes, a.Port.Self().Node, int(config.ClusterVoters.Get(a.Settings)))
		if next == (QuorumChange{}) {
			if node := TransferTargetIfLeaving(nodes, a.Port.Self().Node); node != "" {
				_ = a.Log.TransferLeadership(ctx, node) // tried again at the next tick
			}
			return
		}
		// A change that fails is weighed again at the next tick.
		if err := a.Log.ChangeMember(ctx, next.Kind, next.Node, progress.ConfigurationIndex); err == nil {
			a.Logger.Info("changed the members of the metadata log", zap.Stringer("change", next.Kind), zap.String("node", string(next.Node)))
		}
	})
}
