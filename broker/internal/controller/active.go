package controller

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// activeController holds the state of this node while it is the Raft leader. It is discarded when
// the leadership is lost.
type activeController struct {
	Options
	raftTerm uint64
	// termID is the random ID of this term in the metadata's history. See metadata.ControllerTerm.
	termID  uint64
	metrics *Metrics
	// ctx ends when the leadership is lost, or when one of the tasks fails.
	ctx    context.Context
	tasks  *errgroup.Group
	writer *writer
	growth metadataGrowth
	// reportedLost is the number of partitions that unclean recovery last found to have lost every
	// complete log. Only that task uses it, to avoid logging the same error again and again.
	reportedLost int

	// mu guards heartbeats, checking and prepared.
	mu sync.Mutex
	// checking has the nodes whose reachability is being checked.
	checking   map[metadata.NodeID]bool
	heartbeats *heartbeatTracker
	prepared   decide.PreparedTransfers
	// heartbeatsChanged is raised when the heartbeat tracker has something new to say, and on each of its ticks.
	heartbeatsChanged notify.Signal
}

// activate starts the tasks of a new controller. A Raft barrier of this term must have been applied.
func activate(ctx context.Context, options Options, raftTerm uint64, metrics *Metrics) *activeController {
	a := &activeController{Options: options, raftTerm: raftTerm, termID: options.Rand.Uint64(), metrics: metrics}
	a.tasks, a.ctx = errgroup.WithContext(ctx)
	a.writer = &writer{queue: make(chan job), stopped: a.ctx.Done(), begin: a.newDraft, commit: a.commit}
	a.checking = map[metadata.NodeID]bool{}
	a.startSessions()
	for _, task := range []func(context.Context) error{
		a.writer.run, a.advanceSessions, a.fenceAndUnfence, a.manageQuorum, a.runUncleanRecovery, a.completeReassignments, a.withdrawImpaired, a.runPeriodicTasks,
	} {
		a.tasks.Go(func() error { return task(a.ctx) })
	}
	return a
}

// inputs returns the committed Image with everything else that decisions may depend on.
func (a *activeController) inputs() decide.Inputs {
	a.mu.Lock()
	defer a.mu.Unlock()
	return decide.Inputs{Image: a.Log.Image(), Settings: a.Settings, Expired: a.heartbeats.expiredNodes(), Prepared: a.prepared, Now: time.Now()}
}

func (a *activeController) newDraft() *decide.Draft { return decide.NewDraft(a.inputs()) }

// commit implements writer.commit.
func (a *activeController) commit(ctx context.Context, base uint64, records []metadata.Record) (uint64, error) {
	if len(records) > 0 {
		before := a.Log.Image()
		if err := a.Log.Propose(ctx, a.raftTerm, base, decide.WithControllerTerm(before, a.termID, records)); err != nil {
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
	if a.Log.Image().Version() != base { // Another node has been the controller in between.
		return 0, raftfsm.ErrStale
	}
	return base, nil
}

// submit runs and commits a decision that the controller makes of its own accord. It returns no
// error, because it fails only when the term ends, and that stops the calling task too.
func (a *activeController) submit(ctx context.Context, decision func(*decide.Draft)) {
	_, _ = a.writer.submit(ctx, a.audited(ownCall, func(d *decide.Draft) error {
		decision(d)
		return nil
	}))
}

// submitIfNeeded tries a decision on a throwaway draft, and logs and submits it only if it writes
// records. Even a decision without records would cost a Raft round trip.
func (a *activeController) submitIfNeeded(ctx context.Context, message string, decision func(*decide.Draft)) {
	trial := a.newDraft()
	if decision(trial); len(trial.Records()) > 0 {
		a.Logger.Info(message, zap.Int("changes", len(trial.Records())))
		a.submit(ctx, decision)
	}
}

// onEveryChange calls act at once, and again after each change of the heartbeat tracker or the log.
func (a *activeController) onEveryChange(ctx context.Context, act func()) error {
	for {
		heartbeat, applied := a.heartbeatsChanged.Next(), a.Log.Changed()
		act()
		select {
		case <-heartbeat:
		case <-applied:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
