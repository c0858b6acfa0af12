package assignment

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"
)

// Location is a process's value for each of the client tags by which standbys are spread, or "" where it
// has none. Kafka Streams allows a client five tags.
type Location [5]string

// maxLocationsCompared limits the search for a standby's location to the least loaded ones. It keeps the
// work linear when every process has a location of its own.
const maxLocationsCompared = 100

// site is the processes that have one Location.
type site struct {
	location Location
	// byLoad has the processes, least loaded first.
	byLoad *btree.BTreeG[*process]
	// threads and load are the sums over the processes.
	threads, load int
}

// standbyAssignor places the standbys once the active tasks have their members.
type standbyAssignor struct {
	// count is the number of standbys of each task in stateful.
	count    int
	stateful []*placement
	sites    map[Location]*site
	// byLoad orders the sites by their least loaded processes.
	byLoad *btree.BTreeG[*site]
	// tags is the most tags that a location has values for.
	tags int
}

// lighter orders processes by their tasks for each thread.
func lighter(x, y *process) bool {
	return cmp.Or(cmp.Compare(x.load*len(y.threads), y.load*len(x.threads)), cmp.Compare(x.rank, y.rank)) < 0
}

func newTree[T any](less func(x, y T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

func newStandbyAssignor(a *taskAssignor, wanted int) *standbyAssignor {
	b := &standbyAssignor{count: min(wanted, len(a.processes)-1), sites: map[Location]*site{}}
	b.stateful = slices.DeleteFunc(slices.Clone(a.placements), func(place *placement) bool { return !place.stateful })
	// Tasks that have just moved come first. Their standbys cannot go to the new members that run them,
	// so they need the room on the others.
	slices.SortStableFunc(b.stateful, func(x, y *placement) int { return cmp.Compare(x.stayed(), y.stayed()) })
	for _, in := range a.processes {
		in.byLoad = newTree(func(x, y *thread) bool {
			return cmp.Or(cmp.Compare(len(x.tasks), len(y.tasks)), cmp.Compare(x.rank, y.rank)) < 0
		})
		for _, t := range in.threads {
			in.byLoad.Set(t)
		}
		if b.sites[in.location] == nil {
			b.sites[in.location] = &site{location: in.location, byLoad: newTree(lighter)}
		}
		at := b.sites[in.location]
		at.byLoad.Set(in)
		at.threads, at.load = at.threads+len(in.threads), at.load+in.load
	}
	b.byLoad = newTree(func(x, y *site) bool {
		first, _ := x.byLoad.Min()
		second, _ := y.byLoad.Min()
		return lighter(first, second)
	})
	for _, at := range b.sites {
		b.byLoad.Set(at)
		b.tags = max(b.tags, new(placement).spread(at.location))
	}
	return b
}

// assignStandbys gives each stateful task its standbys. Each goes where it adds the most tag values to
// those that the task has. Among such members it stays with one that has the state, up to that member's
// share of all tasks, or else goes to the least loaded process.
func (a *taskAssignor) assignStandbys(spec StreamsSpec) {
	b := newStandbyAssignor(a, spec.Standbys)
	if b.count == 0 {
		return
	}
	even, shares := divideUp(len(a.placements)+b.count*len(b.stateful), len(a.threads)), map[Location]int{}
	if len(b.sites) > 1 {
		// A small zone must hold more than an even share. A trial that ignores state shows how much.
		trial := newTaskAssignor(spec)
		trial.assignActive()
		standbys := newStandbyAssignor(trial, spec.Standbys)
		standbys.fill()
		for location, at := range standbys.sites {
			shares[location] = divideUp(at.load, at.threads)
		}
	}
	for _, place := range b.stateful {
		b.keep(place, func(t *thread) bool { return len(t.tasks) < max(even, shares[t.process.location]) })
	}
	b.fill()
}

// keep gives a task's standbys to members that have its state and room for it, and that spread it as well
// as any other would.
func (b *standbyAssignor) keep(place *placement, hasRoom func(*thread) bool) {
	for warm := place.withState(); len(warm) > 0 && len(place.given) <= b.count; {
		_, best := b.choose(place)
		i := slices.IndexFunc(warm, func(t *thread) bool {
			return hasRoom(t) && !slices.Contains(place.given, t.process) && place.spread(t.process.location) >= best
		})
		if i < 0 {
			return
		}
		b.give(place, warm[i])
	}
}

// fill places the standbys that are still missing.
func (b *standbyAssignor) fill() {
	for _, place := range b.stateful {
		for len(place.given) <= b.count {
			in, _ := b.choose(place)
			t, _ := in.byLoad.Min()
			b.give(place, t)
		}
	}
}

// choose returns the least loaded of the processes that lack a task and would spread it the most.
func (b *standbyAssignor) choose(place *placement) (chosen *process, best int) {
	compared := 0
	b.byLoad.Scan(func(at *site) bool {
		if spread := place.spread(at.location); chosen == nil || spread >= best {
			at.byLoad.Scan(func(in *process) bool {
				taken := slices.Contains(place.given, in)
				if !taken && (chosen == nil || spread > best || lighter(in, chosen)) {
					chosen, best = in, spread
				}
				return taken
			})
		}
		compared++
		return chosen == nil || best < b.tags && compared < maxLocationsCompared
	})
	return chosen, best
}

// spread counts the tags in which a location differs from every process that has the task.
func (place *placement) spread(location Location) (count int) {
	for i, value := range location {
		if value != "" && !slices.ContainsFunc(place.given, func(in *process) bool { return in.location[i] == value }) {
			count++
		}
	}
	return count
}

// give takes the thread, its process and its site out of their trees while their loads change.
func (b *standbyAssignor) give(place *placement, t *thread) {
	in, at := t.process, b.sites[t.process.location]
	b.byLoad.Delete(at)
	at.byLoad.Delete(in)
	in.byLoad.Delete(t)
	place.give(t, Standby)
	at.load++
	in.byLoad.Set(t)
	at.byLoad.Set(in)
	b.byLoad.Set(at)
}
