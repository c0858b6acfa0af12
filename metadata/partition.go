package metadata

import (
	"bytes"
	"cmp"
)

// TopicIDPartition identifies a partition by its topic's ID and its number.
type TopicIDPartition struct {
	Topic     TopicID `cbor:"1,keyasint"`
	Partition int32   `cbor:"2,keyasint"`
}

// Compare orders by topic ID, and then by partition number.
func (k TopicIDPartition) Compare(other TopicIDPartition) int {
	if k.Topic == other.Topic {
		return cmp.Compare(k.Partition, other.Partition)
	}
	return bytes.Compare(k.Topic[:], other.Topic[:])
}

// Partition is a partition's replica assignment, leader and ISR.
type Partition struct {
	Key TopicIDPartition `cbor:"1,keyasint"`
	// Replicas starts with the preferred leader.
	Replicas []int32 `cbor:"2,keyasint"`
	// Leader is in the ISR, or NoBroker.
	Leader int32 `cbor:"3,keyasint"`
	// LeaderEpoch rises whenever Leader changes. It also rises when a replica loses its log or is removed,
	// so that the leader stops counting on what that replica has fetched.
	LeaderEpoch int32 `cbor:"4,keyasint,omitempty"`
	// PartitionEpoch rises with every change to this record.
	PartitionEpoch int32   `cbor:"5,keyasint,omitempty"`
	ISR            []int32 `cbor:"6,keyasint,omitempty"`
	// ELR lists the eligible leader replicas (KIP-966). They left the ISR when it was below MinISR, and the
	// high watermark has not advanced since, so they have every committed record and may be elected.
	ELR []int32 `cbor:"7,keyasint,omitempty"`
	// MinISR is the effective min.insync.replicas. The high watermark advances only while the ISR has at
	// least this many members.
	MinISR int32 `cbor:"8,keyasint"`
	// Reassignment is nil unless one is in progress.
	Reassignment *Reassignment `cbor:"9,keyasint,omitempty"`
	// RemovedReplicas lists the brokers that reassignments have removed from the partition. One that was
	// down at the time may still have its files.
	RemovedReplicas []int32 `cbor:"10,keyasint,omitempty"`
	// TargetReplicationFactor is set if a broker was removed and no other could take over its replica. It
	// is the number of replicas that the controller restores once there are enough brokers.
	TargetReplicationFactor int32 `cbor:"11,keyasint,omitempty"`
	// Recovering is set by a quorum recovery, until the partition has a leader again. Meanwhile any broker,
	// not only those in Replicas, may have its longest log.
	Recovering bool `cbor:"12,keyasint,omitempty"`
	// LastKnownELR lists the replicas that had every committed record and may have lost some since
	// (KIP-966). If none of them still has its log, the partition gets a leader only once the operator
	// accepts the loss. It is set from version.LevelLastKnownELR on.
	LastKnownELR []LastKnownReplica `cbor:"13,keyasint,omitempty"`
	// CreatedVersion is the lowest metadata version that can contain the partition. A broker that crashed
	// before it applied that version never had a log of it, and so has lost none. It is set from
	// version.LevelLastKnownELR on.
	CreatedVersion uint64 `cbor:"14,keyasint,omitempty"`
	// OfflineReplicas lists the replicas whose brokers cannot use their logs. It is set from
	// version.LevelLogDirs on.
	OfflineReplicas []OfflineReplica `cbor:"15,keyasint,omitempty"`
	// ImpairedReplicas lists the replicas whose log directories are full or slow. It is set from
	// version.LevelLogDirs on.
	ImpairedReplicas []ImpairedReplica `cbor:"16,keyasint,omitempty"`
	// CrashedELR lists the members of the ELR that have come back from a crash. Their files may be a restored
	// snapshot, which looks the same, so they lead only once their logs have been compared with others. It is
	// set from version.LevelCrashedELR on.
	CrashedELR []int32 `cbor:"17,keyasint,omitempty"`
	// Mirror is nil unless a link has copied to the partition. It is set from version.LevelLinks on.
	Mirror *PartitionMirror `cbor:"18,keyasint,omitempty"`
}

// LastKnownReplica is a replica that was in the ISR or the ELR until it may have lost records.
type LastKnownReplica struct {
	Broker int32 `cbor:"1,keyasint"`
	// LeaderEpoch is the epoch that the broker's log must have reached to count as the log that this
	// replica had. It is normally 0. It is higher if another node has taken over the broker ID, since that
	// node's log may be of any age, and -1 if the replica had not created its log yet.
	LeaderEpoch int32 `cbor:"2,keyasint,omitempty"`
}
