package metadata

import "slices"

// Reassignment is a reassignment in progress. Meanwhile the partition's Replicas are its target followed
// by Removing.
type Reassignment struct {
	// Original lists, in their order, the replicas that a cancellation goes back to.
	Original []int32 `cbor:"1,keyasint"`
	// Adding lists the replicas that are not original, and Removing those not in the target. One
	// in both was added for an earlier target, and stays while the partition needs its copy.
	Adding   []int32 `cbor:"2,keyasint,omitempty"`
	Removing []int32 `cbor:"3,keyasint,omitempty"`
	// Throttle is the bytes per second that a broker may spend on the added replicas of all moves
	// with that throttle, or 0 for no limit.
	Throttle int64 `cbor:"4,keyasint,omitempty"`
	// ElectPreferred has the move end with its preferred leader in office.
	ElectPreferred bool `cbor:"5,keyasint,omitempty"`
	// Drain marks a move that the decommissioning of a broker in Removing has started. Only such a
	// move takes that decommissioning's throttle and is cancelled with it. It is set from level 3.
	Drain bool `cbor:"6,keyasint,omitempty"`
}

// TargetReplicas is what Replicas will be once no move is in progress.
func (p *Partition) TargetReplicas() []int32 {
	if p.Reassignment == nil {
		return p.Replicas
	}
	return slices.Clip(p.Replicas[:len(p.Replicas)-len(p.Reassignment.Removing)])
}

// OriginalReplicas lists the replicas that are not being added.
func (p *Partition) OriginalReplicas() []int32 {
	if p.Reassignment == nil {
		return p.Replicas
	}
	return p.Reassignment.Original
}

// AddingReplicas lists the replicas of the target that are being added.
func (p *Partition) AddingReplicas() []int32 {
	if p.Reassignment == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Reassignment.Adding), func(id int32) bool { return slices.Contains(p.Reassignment.Removing, id) })
}
