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

// term is one spell of being the controller. Nothing in it outlives the spell.
type term struct {
	Options
	number uint64
	// id names the term in the metadata's history.
	id    uint64
	tally *Metrics
	// ctx ends with the term.
	ctx    context.Context
	tasks  *errgroup.Group
	writer *writer
	// reportedLost counts the partitions without a complete copy, as recoverPartitions last found them.
	reportedLost int

	mu     sync.Mutex
	roster roster
	// prepared holds the answers of the leaders that were asked to hand over.
	prepared preparations
	// news is raised when the roster changes.
	news notify.Signal
}

// beginTerm expects a barrier of this term to have been applied.
func beginTerm(ctx context.Context, options Options, number uint64, tally *Metrics) *term {
	t := &term{Options: options, number: number, id: rand.Uint64(), tally: tally}
	t.tasks, t.ctx = errgroup.WithContext(ctx)
	t.writer = &writer{queue: make(chan job), stopped: t.ctx.Done(), begin: t.newDraft, commit: t.commit}
	t.roster = roster{config.BrokerSessionTimeout.Get(t.Settings), map[metadata.NodeID]contact{}}
	known := map[metadata.NodeID]bool{}
	for _, member := range t.Log.Members() {
		known[member.Node] = true
	}
	for broker := range t.Log.Image().Brokers() {
		known[broker.Node] = true
	}
	last, age := t.LastHeartbeatResponse()
	for node := range known {
		t.roster.inherit(node, last.Overdue[node]+age)
	}
	for node := range known {
		t.tasks.Go(func() error {
			t.check(t.ctx, node)
			return nil
		})
	}
	for _, task := range []func(context.Context) error{t.writer.run, t.keepTime, t.watchBrokers, t.manageMembers, t.recoverPartitions, t.finishMoves, t.keepHouse} {
		t.tasks.Go(func() error { return task(t.ctx) })
	}
	return t
}

func (t *term) newDraft() *draft {
	t.mu.Lock()
	defer t.mu.Unlock()
	return &draft{image: t.Log.Image(), static: t.Settings, absent: t.roster.absentees(), handovers: newHandovers(t.prepared, time.Now())}
}

func (t *term) commit(ctx context.Context, base uint64, records []metadata.Record) (uint64, error) {
	if len(records) > 0 {
		before := t.Log.Image()
		if err := t.Log.Propose(ctx, t.number, base, withTerm(before, t.id, records)); err != nil {
			return 0, err
		}
		after := t.Log.Image()
		for _, p := range t.tally.add(before, records) {
			t.Logger.Warn("elected a leader that may lack acknowledged records",
				zap.String("topic", before.Topic(p.Key.Topic).Name), zap.Int32("partition", p.Key.Partition), zap.Int32("leader", p.Leader))
		}
		return after.Version(), nil
	}
	if err := t.Log.Barrier(ctx); err != nil {
		return 0, err
	}
	if t.Log.Image().Version() != base { // another node has led in between
		return 0, raftfsm.ErrStale
	}
	return base, nil
}

// decide is for the controller's own initiatives. It can fail only by the term's end.
func (t *term) decide(ctx context.Context, decision func(*draft)) {
	_, _ = t.writer.submit(ctx, func(d *draft) error {
		decision(d)
		return nil
	})
}

func (t *term) keepTime(ctx context.Context) error {
	tick := t.roster.session / 12
	for last := time.Now(); notify.Sleep(ctx, tick, nil); {
		now := time.Now()
		t.mu.Lock()
		t.roster.age(now.Sub(last), tick)
		t.mu.Unlock()
		t.news.Raise()
		last = now
	}
	return ctx.Err()
}

// whenever runs act now, and again after each change of the roster or the log.
func (t *term) whenever(ctx context.Context, act func()) error {
	for {
		heard, applied := t.news.Next(), t.Log.Changed()
		act()
		select {
		case <-heard:
		case <-applied:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *term) watchBrokers(ctx context.Context) error {
	return t.whenever(ctx, func() {
		t.mu.Lock()
		image := t.Log.Image()
		toFence, toUnfence := t.roster.review(image)
		lastBeats := map[process]Heartbeat{}
		for _, p := range toFence {
			lastBeats[p] = t.roster.contacts[image.Broker(p.Broker).Node].last
		}
		t.mu.Unlock()
		if len(toFence)+len(toUnfence) == 0 {
			return
		}
		t.decide(ctx, func(d *draft) {
			for _, p := range toFence {
				t.Logger.Info("fencing a broker that has stopped or fallen silent", zap.Int32("broker", p.Broker))
				noteApplied(d, p, lastBeats[p])
				fence(d, p)
			}
			for _, p := range toUnfence {
				t.Logger.Info("a broker is live", zap.Int32("broker", p.Broker))
				unfence(d, p)
			}
		})
	})
}

func (t *term) seats() ([]seat, raftfsm.Progress) {
	progress := t.Log.Progress()
	image, members := t.Log.Image(), t.Log.Members()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.roster.seats(image, members, progress.ConfigurationIndex), progress
}

func (t *term) manageMembers(ctx context.Context) error {
	return t.whenever(ctx, func() {
		seats, progress := t.seats()
		next := nextStep(seats, t.Port.Self().Node, int(config.ClusterVoters.Get(t.Settings)))
		if next == (step{}) {
			if node := heir(seats, t.Port.Self().Node); node != "" {
				_ = t.Log.TransferLeadership(ctx, node) // tried again at the next tick
			}
			return
		}
		// A change that fails is weighed again at the next tick.
		if err := t.Log.ChangeMember(ctx, next.change, next.node, progress.ConfigurationIndex); err == nil {
			t.Logger.Info("changed the members of the metadata log", zap.Stringer("change", next.change), zap.String("node", string(next.node)))
		}
	})
}
