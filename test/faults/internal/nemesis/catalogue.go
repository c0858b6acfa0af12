package nemesis

import "context"

type fault struct {
	name string
	// inflict says what it did, and gives the action that undoes it, if any.
	inflict  func(*Nemesis, context.Context) (detail string, undo func() error, err error)
	destroys bool
	// needsWhole faults are safe only as the first of a round.
	needsWhole bool
}

var catalogue = []fault{
	{name: "kill", inflict: (*Nemesis).killOne},
	{name: "kill-controller", inflict: (*Nemesis).killController},
	{name: "kill-several", inflict: (*Nemesis).killSeveral},
	{name: "kill-all", inflict: (*Nemesis).killAll},
	{name: "terminate", inflict: (*Nemesis).terminate},
	{name: "terminate-all", inflict: (*Nemesis).terminateAll},
	{name: "pause", inflict: (*Nemesis).pause},

	{name: "isolate", inflict: (*Nemesis).isolate},
	{name: "unplug", inflict: (*Nemesis).unplug},
	{name: "split", inflict: (*Nemesis).split},
	{name: "cut-link", inflict: (*Nemesis).cutLink},
	{name: "one-way-packets", inflict: (*Nemesis).dropPackets},
	{name: "one-way-calls", inflict: (*Nemesis).dropCalls},

	{name: "reassign", inflict: (*Nemesis).reassign},
	{name: "elect", inflict: (*Nemesis).elect},

	{name: "lose-tail", inflict: damaging((*Nemesis).loseTails, killed), destroys: true},
	{name: "power-cut", inflict: (*Nemesis).cutPower, destroys: true, needsWhole: true},
	{name: "flip-segment", inflict: damaging((*Nemesis).flipSegments, killedOrStopped), destroys: true},
	{name: "flip-index", inflict: damaging((*Nemesis).flipIndexes, killedOrStopped), destroys: true},
	{name: "flip-raft", inflict: damaging((*Nemesis).flipRaftStore, killedOrStopped), destroys: true},
	{name: "delete-files", inflict: damaging((*Nemesis).deleteFiles, killedOrStopped), destroys: true},
	{name: "wipe", inflict: damaging((*Nemesis).wipe, killedOrStopped), destroys: true},
}

// Names lists the faults.
func Names() []string {
	var names []string
	for _, f := range catalogue {
		names = append(names, f.name)
	}
	return names
}
