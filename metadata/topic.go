package metadata

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"strings"
)

// TopicID tells a topic from an earlier one of the same name. It is never zero.
type TopicID [16]byte

// String spells the ID as Kafka's tools do.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// Topic has the partitions 0 to PartitionCount-1.
type Topic struct {
	ID             TopicID `cbor:"1,keyasint"`
	Name           string  `cbor:"2,keyasint"`
	PartitionCount int32   `cbor:"3,keyasint"`
	// InitialReplicationFactor, from level 3 on, is the replication factor of a topic that took the default
	// in a cluster too small for it. Until the operator chooses a factor, such a topic grows with
	// the cluster, and shrinks with it no further than to this. It is 0 for any other topic.
	InitialReplicationFactor int32 `cbor:"4,keyasint,omitempty"`
}

// foldName maps names that would clash in metric names to one spelling.
func foldName(name string) string { return strings.ReplaceAll(name, ".", "_") }

// DeletedTopic is the licence to delete a topic's files. It stays in the Image until every
// broker in Pending has confirmed or been removed.
type DeletedTopic struct {
	ID      TopicID `cbor:"1,keyasint"`
	Name    string  `cbor:"2,keyasint"`
	Pending []int32 `cbor:"3,keyasint,omitempty"`
}

// TopicIDPartition names one partition of one topic.
type TopicIDPartition struct {
	Topic     TopicID `cbor:"1,keyasint"`
	Partition int32   `cbor:"2,keyasint"`
}

// Compare orders keys by topic ID, and then by index.
func (k TopicIDPartition) Compare(other TopicIDPartition) int {
	return cmp.Or(bytes.Compare(k.Topic[:], other.Topic[:]), cmp.Compare(k.Partition, other.Partition))
}

// Partition says where a partition lives and who leads it.
type Partition struct {
	Key TopicIDPartition `cbor:"1,keyasint"`
	// Replicas starts with the preferred leader.
	Replicas []int32 `cbor:"2,keyasint"`
	// Leader is in the ISR, or NoBroker.
	Leader int32 `cbor:"3,keyasint"`
	// LeaderEpoch rises whenever Leader changes, or what a replica has told the leader is void.
	LeaderEpoch int32 `cbor:"4,keyasint,omitempty"`
	// PartitionEpoch rises with every change to this record.
	PartitionEpoch int32   `cbor:"5,keyasint,omitempty"`
	ISR            []int32 `cbor:"6,keyasint,omitempty"`
	// ELR replicas left the ISR while the high watermark stood still, so they hold every
	// committed record and may lead.
	ELR []int32 `cbor:"7,keyasint,omitempty"`
	// MinISR is the effective minimum: the high watermark moves only while the ISR meets it.
	MinISR int32 `cbor:"8,keyasint"`
	// Reassignment is nil for a settled partition.
	Reassignment *Reassignment `cbor:"9,keyasint,omitempty"`
	// RemovedReplicas lists the brokers that moves have taken the partition from. One that was away at the
	// time may still have its files.
	RemovedReplicas []int32 `cbor:"10,keyasint,omitempty"`
	// TargetReplicationFactor is the number of replicas to go back to, after a removal found no broker to take one over.
	TargetReplicationFactor int32 `cbor:"11,keyasint,omitempty"`
	// Recovering partitions have had no leader since the cluster was recovered. Any broker may
	// hold their longest log.
	Recovering bool `cbor:"12,keyasint,omitempty"`
	// LastKnownELR, from level 3 on, lists the replicas that held every committed record and
	// may have lost some since (the last known ELR of KIP-966). If none of them still has its log,
	// the partition gets a leader only once the operator accepts the loss.
	LastKnownELR []LastKnownReplica `cbor:"13,keyasint,omitempty"`
	// CreatedVersion, from level 3 on, is the lowest version that has the partition. A broker that crashed
	// before it had applied that version has lost no log of it.
	CreatedVersion uint64 `cbor:"14,keyasint,omitempty"`
}

// LastKnownReplica is a replica that was in sync or eligible when it lost that standing.
type LastKnownReplica struct {
	Broker int32 `cbor:"1,keyasint"`
	// LeaderEpoch is the epoch that a log must have reached to pass for this replica's. It is above
	// 0 if another node has taken over the broker ID, whose log may be of any age, and -1 if the
	// replica had not made its log yet.
	LeaderEpoch int32 `cbor:"2,keyasint,omitempty"`
}
