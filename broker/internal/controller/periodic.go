package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// periodicTick is the interval of the tasks that look at the whole cluster.
const periodicTick = 250 * time.Millisecond

// periodicTasks holds the state of the work that the controller does without being asked.
type periodicTasks struct {
	*activeController
	preferredLeaders *decide.PreferredLeaderSchedule
	lastRebalance    time.Time
	// plannedVersion and plannedDead are the inputs of the last repair. Repair is skipped while they
	// stay the same, because it would come to the same result.
	plannedVersion uint64
	plannedDead    []int32
}

func (a *activeController) runPeriodicTasks(ctx context.Context) error {
	a.submitIfNeeded(ctx, "applying min.insync.replicas", decide.ApplyMinISRSettings)
	a.submitIfNeeded(ctx, "applying the audit trail's retention", decide.ApplyAuditSettings)
	p := &periodicTasks{activeController: a, preferredLeaders: decide.NewPreferredLeaderSchedule(time.Now()), lastRebalance: time.Now()}
	for notify.Sleep(ctx, periodicTick, nil) {
		view := a.newDraft()
		image, settings, dead := view.Image(), view.Settings(), decide.DeadBrokers(view, a.sinceHeartbeat)
		if image.Version() != p.plannedVersion || !slices.Equal(dead, p.plannedDead) {
			p.plannedVersion, p.plannedDead = image.Version(), dead
			p.repair(ctx, view, dead)
			p.createAuditTopic(ctx, image)
		}
		p.removeDrained(ctx, image)
		p.rebalance(ctx, settings, dead)
		p.electPreferredLeaders(ctx, image, settings)
		a.mu.Lock()
		if a.prepared.Expired(time.Now()) {
			a.prepared = nil
		}
		a.mu.Unlock()
	}
	return ctx.Err()
}

func (a *activeController) sinceHeartbeat(node metadata.NodeID) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.heartbeats.sessions[node].sinceHeartbeat
}

// repair starts the most urgent repair that has any reassignment to start.
func (p *periodicTasks) repair(ctx context.Context, view *decide.Draft, dead []int32) {
	for repair := range decide.Repairs(view, dead) {
		if p.start(ctx, view.Image(), repair) {
			return
		}
	}
}

// rebalance evens out the brokers' load at the configured interval, if the cluster is stable then.
func (p *periodicTasks) rebalance(ctx context.Context, settings *config.Settings, dead []int32) {
	if !config.BalanceEnable.Get(settings) || time.Since(p.lastRebalance) < config.BalanceInterval.Get(settings) {
		return
	}
	p.lastRebalance = time.Now()
	if image := p.Log.Image(); decide.ReadyToRebalance(image, dead) {
		p.start(ctx, image, decide.Repair{
			Reason: "balancing the cluster", Request: decide.PlanRequest{Rebalance: true}, Throttle: config.BalanceThrottle.Get(settings),
		})
	}
}

// start plans and starts reassignments, and reports whether there were any.
func (p *periodicTasks) start(ctx context.Context, image *metadata.Image, repair decide.Repair) bool {
	var sizes decide.ReplicaSizes
	if repair.Request.ReplicationFactors == nil { // Adding replicas does not wait for every broker's answer.
		sizes = client.AskReplicaSizes(ctx, p.Port, image)
	}
	reassignments := decide.PlanAutomatic(image, sizes, repair.Request)
	if len(reassignments) > 0 {
		p.Logger.Info(repair.Reason, zap.Int("partitions", len(reassignments)))
	}
	for chunk := range slices.Chunk(reassignments, batchRecords) {
		p.submit(ctx, func(d *decide.Draft) { decide.StartAutomatic(d, image, chunk, repair.Throttle) })
	}
	return len(reassignments) > 0
}

// removeDrained removes each draining broker that has no replica left and is not a Raft voter.
func (p *periodicTasks) removeDrained(ctx context.Context, image *metadata.Image) {
	for broker := range image.Brokers() {
		if decide.IsDrained(image, broker) && !slices.Contains(p.Log.Voters(), broker.Node) {
			message := fmt.Sprintf("removing broker %d, which is drained", broker.ID)
			p.submitIfNeeded(ctx, message, func(d *decide.Draft) { decide.RemoveIfDrained(d, broker) })
		}
	}
}

// electPreferredLeaders implements auto.leader.rebalance.enable.
func (p *periodicTasks) electPreferredLeaders(ctx context.Context, image *metadata.Image, settings *config.Settings) {
	if !config.AutoLeaderRebalance.Get(settings) {
		return
	}
	due := p.preferredLeaders.Due(image, time.Now(), config.LeaderImbalanceCheckInterval.Get(settings))
	for keys := range slices.Chunk(decide.LedByOthers(image, due), decide.StepPartitions) {
		if !p.submitWithTransfers(ctx, "electing preferred leaders", func(d *decide.Draft) { decide.ElectPreferredLeaders(d, keys) }) {
			p.preferredLeaders.Postpone(due)
		}
	}
}
