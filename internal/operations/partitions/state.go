package partitions

import (
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// State is a condition of a partition.
type State string

// These are the states. A partition can be in several at once.
const (
	Offline         State = admin.ConditionOffline
	Unknown         State = "unknown"
	UnderMinISR     State = admin.ConditionUnderMinISR
	UnderReplicated State = admin.ConditionUnderReplicated
	Reassigning     State = "reassigning"
	NotPreferred    State = "not-preferred"
	Healthy         State = "healthy"
)

// States lists them all, the most serious first. Unknown comes early, because the others are then only
// what was last known.
var States = []State{Offline, Unknown, UnderMinISR, UnderReplicated, Reassigning, NotPreferred, Healthy}

// Severity is higher for a more serious state, and 0 for Healthy.
func (s State) Severity() int { return len(States) - 1 - slices.Index(States, s) }

// Role is what a replica does for its partition.
type Role string

// These are the roles.
const (
	Leader    Role = "leader"
	InSync    Role = "in-sync"
	OutOfSync Role = "out-of-sync"
	// Adding is the role of a replica that a reassignment is still filling. It is no fault.
	Adding Role = "adding"
	// Down is the role of a replica whose broker is down or cannot use its log.
	Down Role = "down"
	// NotAnswering is the role of a replica whose broker is silent, though it is not yet known to be down.
	NotAnswering Role = "not-answering"
)

// Partition is a partition with its state. Its field names are promises to scripts.
type Partition struct {
	operations.Partition
	State      State     `json:"state" enum:"offline,unknown,under-min-isr,under-replicated,reassigning,not-preferred,healthy" doc:"The most serious of the conditions."`
	Conditions []State   `json:"conditions" doc:"Every state that it is in, the most serious first. After unknown come those that were last known."`
	Leader     *int32    `json:"leader" doc:"Null if it is offline."`
	Replicas   []Replica `json:"replicas" doc:"The preferred leader is first."`
	MinISR     *int32    `json:"min_isr" doc:"How many replicas must be in sync for it to take writes with acks=all."`
	Bytes      *int64    `json:"bytes" doc:"The size of one complete replica on its broker's disk."`
}

// Replica is one broker's copy of a partition.
type Replica struct {
	Broker   int32  `json:"broker"`
	Role     Role   `json:"role" enum:"leader,in-sync,out-of-sync,adding,down,not-answering"`
	InISR    bool   `json:"in_isr" doc:"Whether the metadata has it as in sync."`
	Adding   bool   `json:"adding" doc:"Whether a reassignment is adding it."`
	Removing bool   `json:"removing" doc:"Whether a reassignment is removing it."`
	Bytes    *int64 `json:"bytes"`
}

// Is reports whether the partition is in a state, even if it is also in a more serious one.
func (p Partition) Is(state State) bool { return slices.Contains(p.Conditions, state) }

// IsOn reports whether a broker has one of the partition's replicas.
func (p Partition) IsOn(broker int32) bool {
	return slices.ContainsFunc(p.Replicas, func(r Replica) bool { return r.Broker == broker })
}

// LeaderAnswers reports whether there is a leader that is worth asking for offsets or records.
func (p Partition) LeaderAnswers() bool {
	return slices.ContainsFunc(p.Replicas, func(r Replica) bool { return r.Role == Leader })
}

func classify(name operations.Partition, p *admin.Partition, doubts admin.Doubts) Partition {
	conditions := conditionsOf(p, doubts)
	result := Partition{Partition: name, State: conditions[0], Conditions: conditions, Replicas: make([]Replica, len(p.Replicas))}
	if !p.IsOffline() {
		result.Leader = &p.Leader
	}
	if p.MinISR > 0 {
		result.MinISR = &p.MinISR
	}
	for i, id := range p.Replicas {
		r := Replica{Broker: id, InISR: slices.Contains(p.ISR, id)}
		if p.IsReassigning() {
			r.Adding, r.Removing = !slices.Contains(p.From, id), !slices.Contains(p.To, id)
		}
		if i < len(p.Bytes) && p.Bytes[i] != admin.Unknown {
			r.Bytes = &p.Bytes[i]
		}
		r.Role = roleOf(r, p, doubts)
		if r.InISR && r.Bytes != nil && (result.Bytes == nil || r.Role == Leader) {
			result.Bytes = r.Bytes
		}
		result.Replicas[i] = r
	}
	return result
}

func conditionsOf(p *admin.Partition, doubts admin.Doubts) (conditions []State) {
	add := func(state State, holds bool) {
		if holds {
			conditions = append(conditions, state)
		}
	}
	add(Offline, p.IsOffline())
	add(Unknown, p.IsUnknown(doubts))
	add(UnderMinISR, p.IsUnderMinISR())
	add(UnderReplicated, p.IsUnderReplicated())
	add(Reassigning, p.IsReassigning())
	add(NotPreferred, p.IsNotPreferred())
	add(Healthy, conditions == nil)
	return conditions
}

func roleOf(r Replica, p *admin.Partition, doubts admin.Doubts) Role {
	switch {
	case slices.Contains(p.Offline, r.Broker):
		return Down
	case slices.Contains(doubts.Silent, r.Broker):
		return NotAnswering
	case r.Broker == p.Leader:
		return Leader
	case r.InISR:
		return InSync
	case r.Adding:
		return Adding
	}
	return OutOfSync
}
