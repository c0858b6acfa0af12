//go:build sim

package scenario

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/workload"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// A fault does its harm, and returns when it has undone what an operator would undo. Each runs on a goroutine
// of its own, so that faults overlap.
type fault struct {
	name   string
	inject func(*nemesis)
}

func (f fault) isIn(lists ...[]fault) bool {
	return slices.ContainsFunc(slices.Concat(lists...), func(other fault) bool { return other.name == f.name })
}

var catalogue = slices.Concat(processFaults, networkFaults, diskFaults, logFaults, damageFaults, identityFaults, adminFaults, lossFaults, plannedFaults, lastingFaults, membershipFaults)

// nemesis injects random faults, within the limits of what the cluster promises to survive.
type nemesis struct {
	*world.World
	// name is that of the fault, in the copy that the fault is given.
	name string
	*shared
}

type shared struct {
	// over is closed when the faults must end.
	over chan struct{}
	// harmed is the one machine that may have lost data since the cluster was last whole, and harming counts
	// the faults that may still make it lose more.
	harmed  *world.Machine
	harming int
	// synced means that the cluster has been at a level at which it syncs by default for long enough to hold
	// nothing unsynced.
	synced bool
	// expendable has the topics that may lose records. It is empty unless the run has lossFaults.
	expendable []string
	// moving means that brokers are away from their addresses, and hungAtStart that hangAtStart has struck.
	moving, hungAtStart bool
	// regrowsUntil is the time by which the quorum must have its voters again after a recovery.
	regrowsUntil time.Time
	// longFaults is how many more faults may outlast the brokers' longest timeouts.
	longFaults int
	// effects has what the operator's requests must have done, by what they change.
	effects map[string]*effect
	running sync.WaitGroup
}

// playRandomFaults draws a cluster, a load and a few kinds of fault. If every run used all kinds, none would be
// frequent enough to strike twice in the same place. The kinds that are drawn first decide what the run may lose.
func playRandomFaults(w *world.World, faults []fault) {
	plan := drawPlan(w)
	n := &nemesis{World: w, shared: &shared{over: make(chan struct{}), synced: plan.Level == version.MaxLevel, effects: map[string]*effect{}}}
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

func drawPlan(w *world.World) world.Plan {
	plan := world.Plan{
		Brokers: world.OneOf(w, 3, 3, 3, 4, 4, 5), Disks: world.OneOf(w, 1, 2), MetadataDisk: w.Chance(0.25),
		Level:           world.OneOf[int32](w, 2, version.MaxLevel, version.MaxLevel, version.MaxLevel, version.MaxLevel),
		SnapshotEntries: world.OneOf[uint64](w, 0, 4, 4, 32), Secret: w.Chance(0.03),
		Latency:      world.OneOf(w, 100*time.Microsecond, time.Millisecond, 10*time.Millisecond),
		SyncLatency:  world.OneOf(w, 0, 500*time.Microsecond, 5*time.Millisecond, 20*time.Millisecond),
		PreemptEvery: world.OneOf[uint32](w, 0, 0, 8, 64), BacksOff: w.Chance(0.5),
		Stretch: world.OneOf(w, 2.0, 4, 8), Partitions: world.OneOf[int32](w, 1, 1, 2, 3),
		Racks: world.OneOf(w, 0, 0, 2, 3), Settings: map[string]string{}, Storage: drawStorage(w),
	}
	for _, setting := range []struct {
		name   string
		values []string
	}{
		{"replica.lag.time.max.ms", []string{"2000", "5000", "30000"}},
		{"replica.fetch.max.bytes", []string{"700", "1048576"}},
		{"replica.alter.log.dirs.io.max.bytes.per.second", []string{"20000", "1000000000"}},
		{"num.replica.fetchers", []string{"1", "1", "2"}},
		{"log.roll.ms", []string{"800", "4000", "604800000"}},
		{"log.index.interval.bytes", []string{"300", "4096"}},
		{"log.cleaner.delete.retention.ms", []string{"500", "4000"}},
		{"leader.imbalance.check.interval.seconds", []string{"3", "300"}},
		{"offsets.topic.num.partitions", []string{"1", "2"}},
		{"transaction.state.log.num.partitions", []string{"1", "2"}},
	} {
		plan.Settings[setting.name] = world.OneOf(w, setting.values...)
	}
	if plan.Brokers == 5 && w.Chance(0.5) {
		plan.Settings["cluster.voters"] = "5"
	}
	names := workload.NamesAt(plan.Level)
	for _, i := range w.Random.Perm(len(names))[:2+w.Random.IntN(5)] {
		plan.Clients = append(plan.Clients, names[i])
		if strings.HasSuffix(names[i], "-2") {
			plan.Partitions = max(plan.Partitions, 2) // Each member of a group needs a partition.
		}
	}
	return plan
}

func (n *nemesis) start(f fault) {
	n.running.Go(func() { f.inject(&nemesis{n.World, f.name, n.shared}) })
}

// strike records the fault, once it is known to happen.
func (n *nemesis) strike(format string, arguments ...any) { n.Fault(n.name, format, arguments...) }

// awhile waits for about the length of a retry, an election or a session, or until the faults are over.
func (n *nemesis) awhile() {
	if n.longFaults > 0 && n.Chance(0.15) {
		n.longFaults--
		n.Count("a fault lasts for over 30 s")
		time.Sleep(30*time.Second + n.UpTo(10*time.Second))
		return
	}
	select {
	case <-time.After(n.UpTo(world.OneOf(n.World, 100*time.Millisecond, 2*time.Second, 9*time.Second))):
	case <-n.over:
	}
}

func (n *nemesis) isOver() bool {
	select {
	case <-n.over:
		return true
	default:
		return false
	}
}

// lasts ends a fault after a while.
func (n *nemesis) lasts(end func()) {
	n.awhile()
	end()
}

// victim picks a machine, and often the controller.
func (n *nemesis) victim() *world.Machine {
	members := n.Members()
	for _, m := range members {
		if m.IsController() && n.Chance(0.25) {
			return m
		}
	}
	return world.OneOf(n.World, members...)
}

// victims picks one machine, some or all.
func (n *nemesis) victims() []*world.Machine {
	first, share := n.victim(), world.OneOf(n.World, 0, 0, 0.5, 1)
	return slices.DeleteFunc(n.Members(), func(m *world.Machine) bool { return m != first && !n.Chance(share) })
}

// partition picks a partition, or returns nil if no broker knows of one.
func (n *nemesis) partition() (*metadata.Partition, history.Partition) {
	image := n.Image()
	all := slices.Collect(image.Partitions())
	if len(all) == 0 {
		return nil, history.Partition{}
	}
	p := world.OneOf(n.World, all...)
	return p, history.Partition{Topic: image.Topic(p.Key.Topic).Name, Index: p.Key.Partition}
}

// harm picks a machine that may lose data until done is called. A committed record is on two machines at least,
// so that is the same machine until the cluster has been whole again.
func (n *nemesis) harm() (m *world.Machine, done func()) {
	// A recovered quorum grows from one voter, and cannot spare the second until it has a third.
	for time.Now().Before(n.regrowsUntil) && n.LiveVoters() < 3 {
		time.Sleep(100 * time.Millisecond)
	}
	if n.harmed == nil || n.harming == 0 && n.Flaw() == "" {
		n.harmed = n.victim()
	}
	n.harming++
	return n.harmed, func() { n.harming-- }
}

// mayLoseUnsynced picks machines that may lose what they have not synced, until done is called.
func (n *nemesis) mayLoseUnsynced() (machines []*world.Machine, done func()) {
	if n.synced && (len(n.expendable) > 0 || n.Image().TopicNamed("unsynced") == nil) {
		return n.victims(), func() {}
	}
	m, done := n.harm()
	return []*world.Machine{m}, done
}
