package nemesis

import "context"

// A fault is one kind of disturbance that the nemesis can inject.
type fault struct {
	name string
	// inject applies the fault. It returns a description of what it did, and the function that undoes it, if
	// any.
	inject func(*Nemesis, context.Context) (detail string, undo func() error, err error)
	// destroys marks a fault that loses data which even a topic without syncs must have on another replica. A round
	// has at most one.
	destroys bool
	// needsHealthy marks a fault that is safe only on a healthy cluster, and so comes first in its round.
	needsHealthy bool
	// outage marks a fault that may take the unsynced writes of every replica of a partition.
	outage bool
	// planned marks a fault that an operator causes on purpose, and that by itself loses no acks=1 record.
	planned bool
	// imitation marks a fault that stands in for a real power cut.
	imitation bool
	needs     facility
}

// A facility is something that not every machine or user has.
type facility int

const (
	ownDisks facility = iota + 1
	slowLinks
)

var catalogue = []fault{
	{name: "kill", inject: (*Nemesis).killOne},
	{name: "kill-controller", inject: (*Nemesis).killController},
	{name: "kill-several", inject: (*Nemesis).killSeveral},
	{name: "kill-all", inject: (*Nemesis).killAll},
	{name: "terminate", inject: (*Nemesis).terminate, planned: true},
	{name: "terminate-all", inject: (*Nemesis).terminateAll},
	{name: "pause", inject: (*Nemesis).pause},

	{name: "isolate", inject: (*Nemesis).isolate},
	{name: "unplug", inject: (*Nemesis).unplug},
	{name: "split", inject: (*Nemesis).split},
	{name: "cut-link", inject: (*Nemesis).cutLink},
	{name: "one-way-packets", inject: (*Nemesis).dropPackets},
	{name: "one-way-calls", inject: (*Nemesis).dropOutgoing},
	{name: "delay-links", inject: (*Nemesis).delayLinks, needs: slowLinks},
	{name: "narrow-links", inject: (*Nemesis).narrowLinks, needs: slowLinks},

	{name: "slow-disk", inject: (*Nemesis).slowDisks, needs: ownDisks},
	{name: "hang-disk", inject: (*Nemesis).hangDisks, needs: ownDisks},
	{name: "full-disk", inject: (*Nemesis).fillDisks, needs: ownDisks},
	{name: "no-space", inject: (*Nemesis).exhaustDisks, needs: ownDisks},
	{name: "fail-disk", inject: (*Nemesis).failDisk, needs: ownDisks, destroys: true},

	{name: "power-cut", inject: (*Nemesis).cutPowerOfOne, needs: ownDisks, destroys: true},
	{name: "power-cut-two", inject: (*Nemesis).cutPowerOfTwo, needs: ownDisks, destroys: true, needsHealthy: true},
	{name: "power-cut-several", inject: (*Nemesis).cutPowerOfSeveral, needs: ownDisks, outage: true},
	{name: "power-cut-all", inject: (*Nemesis).cutPowerOfAll, needs: ownDisks, outage: true},

	{name: "reassign", inject: (*Nemesis).reassign, planned: true},
	{name: "elect", inject: (*Nemesis).elect, planned: true},

	{name: "lose-tail", inject: corrupting((*Nemesis).loseTails, killed), imitation: true, destroys: true},
	{name: "lose-all-tails", inject: (*Nemesis).loseAllTails, imitation: true, destroys: true, needsHealthy: true},
	{name: "flip-segment", inject: corrupting((*Nemesis).flipSegments, killedOrStopped), destroys: true},
	{name: "flip-index", inject: corrupting((*Nemesis).flipIndexes, killedOrStopped), destroys: true},
	{name: "corrupt-journal", inject: corrupting((*Nemesis).corruptJournal, poweredOff), destroys: true},
	{name: "flip-raft", inject: corrupting((*Nemesis).flipRaftStore, killedOrStopped), destroys: true},
	{name: "delete-files", inject: corrupting((*Nemesis).deleteFiles, killedOrStopped), destroys: true},
	{name: "wipe", inject: corrupting((*Nemesis).wipe, killedOrStopped), destroys: true},
}

// Names lists the faults.
func Names() []string {
	var names []string
	for _, f := range catalogue {
		names = append(names, f.name)
	}
	return names
}
