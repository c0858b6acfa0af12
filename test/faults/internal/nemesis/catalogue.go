package nemesis

import "context"

// A fault is one kind of disturbance that the nemesis can inject.
type fault struct {
	name string
	// inject applies the fault. It returns a description of what it did, and the function that undoes it, if
	// any.
	inject func(*Nemesis, context.Context) (detail string, undo func() error, err error)
	// destroys marks a fault that loses stored data. A round has at most one.
	destroys bool
	// needsHealthy marks a fault that is safe only on a healthy cluster, and so comes first in its round.
	needsHealthy bool
}

var catalogue = []fault{
	{name: "kill", inject: (*Nemesis).killOne},
	{name: "kill-controller", inject: (*Nemesis).killController},
	{name: "kill-several", inject: (*Nemesis).killSeveral},
	{name: "kill-all", inject: (*Nemesis).killAll},
	{name: "terminate", inject: (*Nemesis).terminate},
	{name: "terminate-all", inject: (*Nemesis).terminateAll},
	{name: "pause", inject: (*Nemesis).pause},

	{name: "isolate", inject: (*Nemesis).isolate},
	{name: "unplug", inject: (*Nemesis).unplug},
	{name: "split", inject: (*Nemesis).split},
	{name: "cut-link", inject: (*Nemesis).cutLink},
	{name: "one-way-packets", inject: (*Nemesis).dropPackets},
	{name: "one-way-calls", inject: (*Nemesis).dropOutgoing},

	{name: "reassign", inject: (*Nemesis).reassign},
	{name: "elect", inject: (*Nemesis).elect},

	{name: "lose-tail", inject: corrupting((*Nemesis).loseTails, killed), destroys: true},
	{name: "power-cut", inject: (*Nemesis).cutPower, destroys: true, needsHealthy: true},
	{name: "flip-segment", inject: corrupting((*Nemesis).flipSegments, killedOrStopped), destroys: true},
	{name: "flip-index", inject: corrupting((*Nemesis).flipIndexes, killedOrStopped), destroys: true},
	{name: "corrupt-journal", inject: corrupting((*Nemesis).corruptJournal, killedOrStopped), destroys: true},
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
