//go:build sim

package scenario

import (
	"slices"
	"sync"
	"time"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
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

// nemesis injects random faults, within the limits of what the cluster promises to survive.
type nemesis struct {
	*world.World
	// name is that of the fault, in the copy that the fault is given.
	name string
	*faultState
}

func newNemesis(w *world.World, over chan struct{}, synced bool) *nemesis {
	return &nemesis{World: w, faultState: &faultState{over: over, synced: synced, effects: map[string]*effect{}}}
}

// faultState is what all faults of one cluster share.
type faultState struct {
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

func (n *nemesis) start(f fault) {
	n.running.Go(func() { f.inject(&nemesis{n.World, f.name, n.faultState}) })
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
	return p, world.PartitionName(image, p)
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

// draw picks so many kinds of fault.
func (n *nemesis) draw(count int, lists ...[]fault) []fault {
	faults := slices.Concat(lists...)
	n.Random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults[:count]
}

// down kills or stops a broker.
func (n *nemesis) down(m *world.Machine) (restart func()) {
	return world.OneOf(n.World, m.Kill, m.Stop)()
}
