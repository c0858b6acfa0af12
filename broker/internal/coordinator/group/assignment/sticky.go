package assignment

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"
)

// StreamsSpec is the input of [Sticky].
type StreamsSpec struct {
	Subtopologies []Subtopology
	// Members is in an order that does not change when a static member restarts.
	Members []StreamsMember
	// Standbys is the number of standby replicas that each stateful task should have.
	Standbys int
}

// Subtopology is a part of a Streams application that runs as one task for each partition.
type Subtopology struct {
	ID       string
	Tasks    int32
	Stateful bool
}

// StreamsMember is one thread of a Streams application.
type StreamsMember struct {
	// Process is the same for the threads of one instance, which share a state directory.
	Process string
	// Location counts only for the first member of each process.
	Location Location
	Previous Tasks
	// Offsets tells, for the active form of each task whose state the member has on disk, how far that
	// state goes.
	Offsets map[Task]int64
}

// Sticky is the assignor of Streams groups (KIP-1071). The result has one set for each member.
//
// The members' counts of active tasks differ by at most one, and the processes have them in proportion
// to their members. Within those bounds a task stays where it is, or else goes to a process that has
// its state. A process never has a task twice, so a task gets fewer standbys if processes are too few.
// The standbys are spread over the processes' locations.
func Sticky(spec StreamsSpec) []Tasks {
	if len(spec.Members) == 0 {
		return nil
	}
	a := newTaskAssignor(spec)
	a.assignActive()
	a.assignStandbys(spec)
	sets := make([]Tasks, len(a.threads))
	for _, t := range a.threads {
		sets[t.rank] = NewSet(t.tasks)
	}
	return sets
}

// thread is a member while its tasks are being chosen.
type thread struct {
	// rank is the member's index in StreamsSpec.Members, and position its index in its process.
	rank, position int
	process        *process
	tasks          []Task
}

// process is the members that have one process ID.
type process struct {
	rank     int
	location Location
	threads  []*thread
	// load is the number of tasks of all threads.
	load int
	// extras is the number of threads that may still get one active task more than the even share.
	extras int
	// full is the number of threads, from the first, that are known to have no room for an active task.
	full int
	// byLoad has the threads, least loaded first, while standbys are assigned.
	byLoad *btree.BTreeG[*thread]
}

// placement is one task, with the members that have its state and the processes that it is given to.
type placement struct {
	task     Task
	stateful bool
	// owner had the task active, if anybody did. warm has the members with a copy of its state, best
	// first.
	owner *thread
	warm  []*thread
	given []*process
}

// taskAssignor is the working state of Sticky.
type taskAssignor struct {
	// threads takes the processes in turn, so that neighbours are on different ones.
	threads    []*thread
	processes  []*process
	placements []*placement
	// Every thread gets even active tasks, and extras threads may still get one more.
	even, extras int
}

func newTaskAssignor(spec StreamsSpec) *taskAssignor {
	a, byTask, byID := &taskAssignor{}, map[Task]*placement{}, map[string]*process{}
	for _, subtopology := range spec.Subtopologies {
		for index := range subtopology.Tasks {
			place := &placement{task: Task{Active, subtopology.ID, index}, stateful: subtopology.Stateful}
			byTask[place.task], a.placements = place, append(a.placements, place)
		}
	}
	for rank, member := range spec.Members {
		if byID[member.Process] == nil {
			byID[member.Process] = &process{rank: rank, location: member.Location}
			a.processes = append(a.processes, byID[member.Process])
		}
		in := byID[member.Process]
		t := &thread{rank: rank, position: len(in.threads), process: in}
		in.threads, a.threads = append(in.threads, t), append(a.threads, t)
	}
	a.findState(spec.Members, byTask)
	slices.SortStableFunc(a.threads, func(x, y *thread) int {
		return cmp.Compare(x.position*len(y.process.threads), y.position*len(x.process.threads))
	})
	a.even, a.extras = len(a.placements)/len(a.threads), len(a.placements)%len(a.threads)
	for _, in := range a.processes {
		in.extras = divideUp(a.extras*len(in.threads), len(a.threads))
	}
	return a
}

// findState fills in each task's owner and warm members: first its standbys, which are up to date, and
// then the members with the highest offsets.
func (a *taskAssignor) findState(members []StreamsMember, byTask map[Task]*placement) {
	onDisk := map[*placement][]*thread{}
	for rank, member := range members {
		for _, task := range member.Previous {
			switch place := byTask[task.As(Active)]; {
			case place == nil:
			case task.Role == Active:
				place.owner = a.threads[rank]
			default:
				place.warm = append(place.warm, a.threads[rank])
			}
		}
		for task := range member.Offsets {
			if place := byTask[task]; place != nil {
				onDisk[place] = append(onDisk[place], a.threads[rank])
			}
		}
	}
	for place, threads := range onDisk {
		slices.SortStableFunc(threads, func(x, y *thread) int {
			return cmp.Compare(members[y.rank].Offsets[place.task], members[x.rank].Offsets[place.task])
		})
		place.warm = append(place.warm, threads...)
	}
}

// withState returns the members that have the task's state, best first.
func (place *placement) withState() []*thread {
	if place.owner == nil {
		return place.warm
	}
	return append([]*thread{place.owner}, place.warm...)
}

// stayed returns 1 if the task is active on the same process as before, and otherwise 0.
func (place *placement) stayed() int {
	if place.owner != nil && place.owner.process == place.given[0] {
		return 1
	}
	return 0
}

func (place *placement) give(t *thread, role Role) {
	t.tasks = append(t.tasks, place.task.As(role))
	t.process.load++
	place.given = append(place.given, t.process)
}

func (a *taskAssignor) hasRoom(t *thread) bool {
	return len(t.tasks) < a.even || len(t.tasks) == a.even && a.extras > 0 && t.process.extras > 0
}

// tryActive makes a task active on a thread, and reports whether the thread had room for it.
func (a *taskAssignor) tryActive(place *placement, t *thread) bool {
	if t == nil || !a.hasRoom(t) {
		return false
	}
	if len(t.tasks) == a.even {
		a.extras--
		t.process.extras--
	}
	place.give(t, Active)
	return true
}

// threadWithRoom returns a thread of the process that has room for an active task, or nil.
func (a *taskAssignor) threadWithRoom(in *process) *thread {
	for ; in.full < len(in.threads); in.full++ {
		if a.hasRoom(in.threads[in.full]) {
			return in.threads[in.full]
		}
	}
	return nil
}

func (a *taskAssignor) assignActive() {
	// In this order, a member that must give up tasks gives up some of each subtopology.
	byPartition := slices.Clone(a.placements)
	slices.SortStableFunc(byPartition, func(x, y *placement) int { return cmp.Compare(x.task.Partition, y.task.Partition) })
	moving := slices.DeleteFunc(byPartition, func(place *placement) bool { return a.tryActive(place, place.owner) })
	for _, place := range moving {
		for _, t := range place.withState() {
			if a.tryActive(place, t) || a.tryActive(place, a.threadWithRoom(t.process)) {
				break
			}
		}
	}
	// The rest are dealt out in turn, which spreads each subtopology over the members.
	rest := slices.DeleteFunc(slices.Clone(a.placements), func(place *placement) bool { return len(place.given) > 0 })
	for load := 0; len(rest) > 0; load++ {
		for _, t := range a.threads {
			if len(rest) > 0 && len(t.tasks) == load && a.tryActive(rest[0], t) {
				rest = rest[1:]
			}
		}
	}
}
