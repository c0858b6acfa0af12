package metadata

// LeadershipTransfer asks a partition's leader to prepare for a planned change of leader.
type LeadershipTransfer struct {
	Key         TopicIDPartition `cbor:"1,keyasint"`
	LeaderEpoch int32            `cbor:"2,keyasint"`
	// Successors are the replicas that may lead next. The leader waits until one of them has every
	// record that it has acknowledged.
	Successors []int32 `cbor:"3,keyasint,omitempty"`
}

// PreparedTransfer is the leader's answer to a Handover.
type PreparedTransfer struct {
	Key         TopicIDPartition `cbor:"1,keyasint"`
	LeaderEpoch int32            `cbor:"2,keyasint"`
	// Behind lists the replicas that may lack an acknowledged record. While the handover lasts,
	// any other replica that can be elected has them all.
	Behind []int32 `cbor:"3,keyasint,omitempty"`
}
