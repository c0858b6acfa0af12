//go:build sim

package scenario

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

var catalogue = slices.Concat(processFaults, networkFaults, diskFaults, logFaults, damageFaults, identityFaults, adminFaults, lossFaults, plannedFaults, lastingFaults, membershipFaults)

// playRandomFaults draws a cluster, a load and a few kinds of fault. If every run used all kinds, none would be
// frequent enough to strike twice in the same place. The kinds that are drawn first decide what the run may lose.
func playRandomFaults(w *world.World, faults []fault) {
	plan := drawPlan(w)
	n := newNemesis(w, make(chan struct{}), plan.Level == version.MaxLevel)
	w.Random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	first := faults[0]
	isPlanned := first.isIn(plannedFaults)
	switch {
	case first.isIn(lastingFaults):
		// With tiny fetches, a distant follower could never keep up.
		plan.Level, plan.Settings["replica.fetch.max.bytes"] = version.MaxLevel, "1048576"
	case isPlanned:
		plan.Clients = append(plan.Clients, "acks-1-producer", "plain-producer")
	case faults[0].isIn(lossFaults) || faults[min(1, len(faults)-1)].isIn(lossFaults):
		n.expendable = drawExpendable(w, &plan)
		faults = slices.DeleteFunc(faults, func(f fault) bool { return !combinesWithLoss(f) })
	default:
		faults = slices.DeleteFunc(faults, func(f fault) bool { return f.isIn(lossFaults, plannedFaults, lastingFaults) })
	}
	w.ForbidLossExcept(n.expendable)
	w.Start(plan)
	if w.Chance(0.2) {
		n.disturbFounding()
	}
	w.AwaitWhole()
	w.StartClients()
	w.AwaitClients()
	w.AwaitWhole()

	faults = faults[:min(len(faults), 2+w.Random.IntN(len(catalogue)/3))]
	if w.Plan.Level < version.MaxLevel && w.Chance(0.8) {
		faults = append(faults, fault{"raise-level", (*nemesis).raiseLevel})
	}
	if w.Chance(0.1) {
		n.longFaults = 2
	}
	switch {
	case first.isIn(lastingFaults):
		n.start(first)
		n.running.Wait()
	case isPlanned:
		n.playPlanned()
	case len(n.expendable) > 0:
		n.playWithLoss(faults)
	default:
		if n.play(faults); plan.Level < version.LevelLastKnownELR {
			n.healWithOperator()
		}
	}
	n.checkEffects()
}

// play starts faults of the given kinds for a while, and waits for them to end.
func (n *nemesis) play(faults []fault) {
	w := n.World
	pace := world.OneOf(w, time.Second, 3*time.Second, 6*time.Second)
	for end := time.Now().Add(10*time.Second + w.UpTo(25*time.Second)); time.Now().Before(end); {
		n.start(world.OneOf(w, faults...))
		// Faults come in bursts, because most bugs need a second fault during the recovery from the first.
		time.Sleep(w.UpTo(world.OneOf(w, pace, pace, 30*time.Millisecond)))
	}
	close(n.over)
	n.running.Wait()
	time.AfterFunc(world.HealWithin/2, n.takeLastResorts)
}
