package metadata

import "slices"

// Reassignment is a partition reassignment in progress (KIP-455). While it lasts, the partition's Replicas
// are the target replicas followed by Removing.
type Reassignment struct {
	// Original lists the replicas that cancelling the reassignment goes back to, in their order.
	Original []int32 `cbor:"1,keyasint"`
	// Adding lists the replicas that are not in Original, and Removing those that are not in the target.
	// A replica in both was added for an earlier target, and stays as long as the partition needs its copy.
	Adding   []int32 `cbor:"2,keyasint,omitempty"`
	Removing []int32 `cbor:"3,keyasint,omitempty"`
	// Throttle limits the copying to added replicas, in bytes per second on each broker. All reassignments
	// with the same throttle share it. 0 means no limit.
	Throttle int64 `cbor:"4,keyasint,omitempty"`
	// ElectPreferred elects the preferred leader when the reassignment completes.
	ElectPreferred bool `cbor:"5,keyasint,omitempty"`
	// Drain says that the decommissioning of a broker in Removing started this reassignment. Only then
	// does it follow that decommissioning's throttle and cancellation. It is set from
	// version.LevelDrainFlag on.
	Drain bool `cbor:"6,keyasint,omitempty"`
}

// TargetReplicas returns what Replicas will be once any reassignment in progress has completed.
func (p *Partition) TargetReplicas() []int32 {
	if p.Reassignment == nil {
		return p.Replicas
	}
	return slices.Clip(p.Replicas[:len(p.Replicas)-len(p.Reassignment.Removing)])
}

// OriginalReplicas returns what Replicas was before any reassignment in progress began.
func (p *Partition) OriginalReplicas() []int32 {
	if p.Reassignment == nil {
		return p.Replicas
	}
	return p.Reassignment.Original
}

// AddingReplicas returns the target replicas that a reassignment in progress is adding.
func (p *Partition) AddingReplicas() []int32 {
	if p.Reassignment == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Reassignment.Adding), func(id int32) bool { return slices.Contains(p.Reassignment.Removing, id) })
}
