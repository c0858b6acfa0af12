package metadata

import (
	"encoding/base64"
	"fmt"
	"strings"
)

// TopicID distinguishes a topic from an earlier one of the same name (KIP-516). It is never zero.
type TopicID [16]byte

// String formats the ID as Kafka's tools do.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// ParseTopicID undoes TopicID.String.
func ParseTopicID(text string) (TopicID, error) {
	decoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(decoded) != len(TopicID{}) {
		return TopicID{}, fmt.Errorf("%.100q is not a topic ID", text)
	}
	return TopicID(decoded), nil
}

// Topic is a topic with the partitions 0 to PartitionCount-1, which are stored separately.
type Topic struct {
	ID             TopicID `cbor:"1,keyasint"`
	Name           string  `cbor:"2,keyasint"`
	PartitionCount int32   `cbor:"3,keyasint"`
	// InitialReplicationFactor is set for a topic that took the default replication factor in a cluster
	// with too few brokers for it, and is the factor that it got instead. Until the operator chooses a
	// factor, such a topic gains replicas as brokers join, and loses them down to this number as brokers
	// are decommissioned. It is set from version.LevelAutoReplicationFactor on.
	InitialReplicationFactor int32 `cbor:"4,keyasint,omitempty"`
	// Mirror is nil unless a link has copied to the topic. It is set from version.LevelLinks on.
	Mirror *TopicMirror `cbor:"5,keyasint,omitempty"`
	// Restore is nil unless the topic came from a backup. It is set from version.LevelRemoteStorage on.
	Restore *TopicRestore `cbor:"6,keyasint,omitempty"`
}

// foldName maps names that would clash in metric names to one spelling.
func foldName(name string) string { return strings.ReplaceAll(name, ".", "_") }

// DeletedTopic tells brokers to delete a topic's files, which they never do merely because a topic is
// unknown. It stays in the Image until every broker in Pending has confirmed or has been removed.
type DeletedTopic struct {
	ID      TopicID `cbor:"1,keyasint"`
	Name    string  `cbor:"2,keyasint"`
	Pending []int32 `cbor:"3,keyasint,omitempty"`
}
