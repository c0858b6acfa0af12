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

// periodicTick paces the work that looks at the whole cluster.
const periodicTick = 250 * time.Millisecond

// submitIfNeeded tries a decision out first, since even one without records costs a round of Raft.
func (a *activeController) submitIfNeeded(ctx context.Context, what string, decision func(*Draft)) {
	trial := a.newDraft()
	if decision(trial); len(trial.records) > 0 {
		a.Logger.Info(what, zap.Int("changes", len(trial.records)))
		a.submit(ctx, decision)
	}
}

// periodicTasks does what the cluster wants done without being asked.
type periodicTasks struct {
	*activeController
	preferredLeaders *PreferredLeaderSchedule
	lastBalance      time.Time
	// planned is what the last repair saw. The same would give the same plan.
	plannedVersion uint64
	plannedDead    []int32
}

func (a *activeController) runPeriodicTasks(ctx context.Context) error {
	// The minimums may rest on a static setting, which this process may have another value of.
	a.submitIfNeeded(ctx, "applying min.insync.replicas", func(d *Draft) { resetMinISRs(d, d.image.Partitions()) })
	s := &periodicTasks{activeController: a, preferredLeaders: NewPreferredLeaderSchedule(time.Now()), lastBalance: time.Now()}
	for notify.Sleep(ctx, periodicTick, nil) {
		view := a.newDraft()
		settings := view.Settings()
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
func (p *periodicTasks) longDead(image *metadata.Image, settings *config.Settings) (dead []int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for broker := range image.Brokers() {
		silence := p.heartbeats.sessions[broker.Node].sinceHeartbeat
		if config.BalanceEnable.Get(settings) && broker.State == metadata.Fenced && silence >= config.BalanceDeadBroker.Get(settings) {
			dead = append(dead, broker.ID)
		}
	}
	return dead
}

// repair starts one kind of move at a time, so that each has its own throttle. What it starts
// changes the Image, which brings the next kind's turn.
func (p *periodicTasks) repair(ctx context.Context, view *Draft, settings *config.Settings, dead []int32) {
	throttle := config.BalanceThrottle.Get(settings)
	for broker := range view.image.Brokers() {
		if broker.Draining && p.evict(ctx, view.image, "draining a broker", PlanRequest{Evict: []int32{broker.ID}, Decommission: true}, broker.DrainThrottle) {
			return
		}
	}
	if p.evict(ctx, view.image, "replacing the replicas of dead brokers", PlanRequest{Evict: dead}, throttle) {
		return
	}
	if factors := wantedReplicationFactors(view, settings); len(factors) > 0 {
		p.start(ctx, view.image, "adding the replicas that topics lack", Plan(view.image, nil, PlanRequest{ReplicationFactors: factors}), throttle)
	}
}

func (p *periodicTasks) evict(ctx context.Context, image *metadata.Image, what string, goal PlanRequest, throttle int64) (started bool) {
	if !slices.ContainsFunc(goal.Evict, func(id int32) bool { return image.Load(id).Replicas > 0 }) {
		return false
	}
	for partition := range image.Partitions() {
		if target := partition.TargetReplicas(); partition.Leader != metadata.NoBroker && len(except(target, goal.Evict)) < len(target) {
			return p.start(ctx, image, what, Plan(image, askSizes(ctx, p.Port, image), goal), throttle)
		}
	}
	return false
}

// start leaves out partitions with no leader to copy from. An empty replica could only mislead an
// unclean election.
func (p *periodicTasks) start(ctx context.Context, image *metadata.Image, what string, reassignments []Reassignment, throttle int64) (started bool) {
	reassignments = slices.DeleteFunc(reassignments, func(reassignment Reassignment) bool {
		partition, _ := reassignment.Partition.find(image)
		return partition.Leader == metadata.NoBroker || reassignment.mustWait(partition)
	})
	if len(reassignments) > 0 {
		p.Logger.Info(what, zap.Int("partitions", len(reassignments)))
	}
	for some := range slices.Chunk(reassignments, batchRecords) {
		p.submit(ctx, func(d *Draft) {
			// What is refused has changed since, and is planned again; so is all, if a drain was cancelled.
			if slices.Equal(NonDrainingBrokers(d.image), NonDrainingBrokers(image)) {
				_, _ = Reassign(d, ReassignRequest{Reassignments: some, automatic: true, Throttle: throttle})
			}
		})
	}
	return len(reassignments) > 0
}

func (p *periodicTasks) removeDrained(ctx context.Context, image *metadata.Image) {
	for broker := range image.Brokers() {
		if !IsDrained(image, broker) || slices.Contains(p.Log.Voters(), broker.Node) {
			continue
		}
		p.submitIfNeeded(ctx, fmt.Sprintf("removing broker %d, which is drained", broker.ID), func(d *Draft) {
			if now := d.image.Broker(broker.ID); IsDrained(d.image, now) && now.Node == broker.Node {
				unregister(d, now)
			}
		})
	}
}

// rebalance waits for a quiet cluster: nothing moving, and no broker that may soon be back or gone.
func (p *periodicTasks) rebalance(ctx context.Context, settings *config.Settings, dead []int32) {
	if !config.BalanceEnable.Get(settings) || time.Since(p.lastBalance) < config.BalanceInterval.Get(settings) {
		return
	}
	p.lastBalance = time.Now()
	image := p.Log.Image()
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
	reassignments := Plan(image, askSizes(ctx, p.Port, image), PlanRequest{Rebalance: true})
	p.start(ctx, image, "balancing the cluster", reassignments, config.BalanceThrottle.Get(settings))
}

func (p *periodicTasks) restoreLeaders(ctx context.Context, image *metadata.Image, settings *config.Settings) {
	if !config.AutoLeaderRebalance.Get(settings) {
		return
	}
	if due := p.preferredLeaders.Due(image, time.Now(), config.LeaderImbalanceCheckInterval.Get(settings)); len(due) > 0 {
		if !p.submitWithTransfers(ctx, "electing preferred leaders", func(d *Draft) { ElectPreferredLeaders(d, due) }) {
			p.preferredLeaders.Postpone(due)
		}
	}
}
