package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// stewardTick paces the work that looks at the whole cluster.
const stewardTick = 250 * time.Millisecond

// decideIfNeeded tries a decision out first, since even one without records costs a round of Raft.
func (t *term) decideIfNeeded(ctx context.Context, what string, decision func(*draft)) {
	trial := t.newDraft()
	if decision(trial); len(trial.records) > 0 {
		t.Logger.Info(what, zap.Int("changes", len(trial.records)))
		t.decide(ctx, decision)
	}
}

// steward does what the cluster wants done without being asked.
type steward struct {
	*term
	homecomings *homecomings
	lastBalance time.Time
	// planned is what the last repair saw. The same would give the same plan.
	plannedVersion uint64
	plannedDead    []int32
}

func (t *term) keepHouse(ctx context.Context) error {
	// The minimums may rest on a static setting, which this process may have another value of.
	t.decideIfNeeded(ctx, "applying min.insync.replicas", func(d *draft) { resetMinimums(d, d.image.Partitions()) })
	s := &steward{term: t, homecomings: newHomecomings(time.Now()), lastBalance: time.Now()}
	for notify.Sleep(ctx, stewardTick, nil) {
		view := t.newDraft()
		settings := view.settings()
		dead := s.longDead(view.image, settings)
		if view.image.Version() != s.plannedVersion || !slices.Equal(dead, s.plannedDead) {
			s.plannedVersion, s.plannedDead = view.image.Version(), dead
			s.repair(ctx, view, settings, dead)
		}
		s.removeDrained(ctx, view.image)
		s.rebalance(ctx, settings, dead)
		s.restoreLeaders(ctx, view.image, settings)
	}
	return ctx.Err()
}

// longDead lists the brokers whose replicas are to be replaced unasked.
func (s *steward) longDead(image *metadata.Image, settings *config.Settings) (dead []int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for broker := range image.Brokers() {
		silence := s.roster.contacts[broker.Node].silence
		if config.BalanceEnable.Get(settings) && broker.State == metadata.Fenced && silence >= config.BalanceDeadBroker.Get(settings) {
			dead = append(dead, broker.ID)
		}
	}
	return dead
}

// repair starts one kind of move at a time, so that each has its own throttle. What it starts
// changes the Image, which brings the next kind's turn.
func (s *steward) repair(ctx context.Context, view *draft, settings *config.Settings, dead []int32) {
	throttle := config.BalanceThrottle.Get(settings)
	for broker := range view.image.Brokers() {
		if broker.Draining && s.evict(ctx, view.image, "draining a broker", PlanRequest{Evict: []int32{broker.ID}, Decommission: true}, broker.DrainThrottle) {
			return
		}
	}
	if s.evict(ctx, view.image, "replacing the replicas of dead brokers", PlanRequest{Evict: dead}, throttle) {
		return
	}
	if factors := wantedFactors(view, settings); len(factors) > 0 {
		s.start(ctx, view.image, "adding the replicas that topics lack", Plan(view.image, nil, PlanRequest{ReplicationFactors: factors}), throttle)
	}
}

func (s *steward) evict(ctx context.Context, image *metadata.Image, what string, goal PlanRequest, throttle int64) (started bool) {
	if !slices.ContainsFunc(goal.Evict, func(id int32) bool { return image.Load(id).Replicas > 0 }) {
		return false
	}
	for partition := range image.Partitions() {
		if target := partition.TargetReplicas(); partition.Leader != metadata.NoBroker && len(except(target, goal.Evict)) < len(target) {
			return s.start(ctx, image, what, Plan(image, askSizes(ctx, s.Port, image), goal), throttle)
		}
	}
	return false
}

// start leaves out partitions with no leader to copy from. An empty replica could only mislead an
// unclean election.
func (s *steward) start(ctx context.Context, image *metadata.Image, what string, moves []Reassignment, throttle int64) (started bool) {
	moves = slices.DeleteFunc(moves, func(move Reassignment) bool {
		partition, _ := move.Partition.find(image)
		return partition.Leader == metadata.NoBroker || move.waits(partition)
	})
	if len(moves) > 0 {
		s.Logger.Info(what, zap.Int("partitions", len(moves)))
	}
	for some := range slices.Chunk(moves, batchRecords) {
		s.decide(ctx, func(d *draft) {
			// What is refused has changed since, and is planned again; so is all, if a drain was cancelled.
			if slices.Equal(NonDrainingBrokers(d.image), NonDrainingBrokers(image)) {
				_, _ = reassign(d, reassignRequest{Moves: some, automatic: true, Throttle: throttle})
			}
		})
	}
	return len(moves) > 0
}

func (s *steward) removeDrained(ctx context.Context, image *metadata.Image) {
	for broker := range image.Brokers() {
		if !drained(image, broker) || slices.Contains(s.Log.Voters(), broker.Node) {
			continue
		}
		s.decideIfNeeded(ctx, fmt.Sprintf("removing broker %d, which is drained", broker.ID), func(d *draft) {
			if now := d.image.Broker(broker.ID); drained(d.image, now) && now.Node == broker.Node {
				forget(d, now)
			}
		})
	}
}

// rebalance waits for a quiet cluster: nothing moving, and no broker that may soon be back or gone.
func (s *steward) rebalance(ctx context.Context, settings *config.Settings, dead []int32) {
	if !config.BalanceEnable.Get(settings) || time.Since(s.lastBalance) < config.BalanceInterval.Get(settings) {
		return
	}
	s.lastBalance = time.Now()
	image := s.Log.Image()
	for broker := range image.Brokers() {
		if broker.Draining || broker.State != metadata.Live && !slices.Contains(dead, broker.ID) {
			return
		}
	}
	for partition := range image.Partitions() {
		if partition.Reassignment != nil {
			return
		}
	}
	moves := Plan(image, askSizes(ctx, s.Port, image), PlanRequest{Rebalance: true})
	s.start(ctx, image, "balancing the cluster", moves, config.BalanceThrottle.Get(settings))
}

func (s *steward) restoreLeaders(ctx context.Context, image *metadata.Image, settings *config.Settings) {
	if !config.AutoLeaderRebalance.Get(settings) {
		return
	}
	if due := s.homecomings.due(image, time.Now(), config.LeaderImbalanceCheckInterval.Get(settings)); len(due) > 0 {
		if !s.decideWithHandovers(ctx, "electing preferred leaders", func(d *draft) { restoreLeaders(d, due) }) {
			s.homecomings.postpone(due)
		}
	}
}
