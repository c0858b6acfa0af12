package metadata

// LeadershipTransfer is the controller's request to a partition's leader to prepare for a planned change
// of leader, so that no record acknowledged with acks=1 is lost.
type LeadershipTransfer struct {
	Key         TopicIDPartition `cbor:"1,keyasint"`
	LeaderEpoch int32            `cbor:"2,keyasint"`
	// Successors are the replicas that may lead next. The leader waits until one of them has every
	// record that it has acknowledged.
	Successors []int32 `cbor:"3,keyasint,omitempty"`
}

// PreparedTransfer is the leader's answer to a LeadershipTransfer.
type PreparedTransfer struct {
	Key         TopicIDPartition `cbor:"1,keyasint"`
	LeaderEpoch int32            `cbor:"2,keyasint"`
	// Behind lists the replicas that may lack an acknowledged record. For as long as the transfer lasts,
	// every other replica that can be elected has them all.
	Behind []int32 `cbor:"3,keyasint,omitempty"`
}
