package machine

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/metadata"
)

// consumerProtocolType is the protocol type of classic members that are Kafka consumers. Their
// metadata and assignments have a known format, which this file reads and writes. Those of other
// protocol types are opaque.
const consumerProtocolType = "consumer"

// maxConsumerProtocolVersion is the newest version of that format.
const maxConsumerProtocolVersion = 3

// readSubscription decodes a classic consumer's metadata, with its topics sorted.
func readSubscription(data []byte) (kmsg.ConsumerMemberMetadata, error) {
	var subscription kmsg.ConsumerMemberMetadata
	err := subscription.ReadFrom(data)
	if err != nil && len(data) > 2 {
		// Older releases of sarama claim version 1 and send the fields of version 0.
		subscription = kmsg.ConsumerMemberMetadata{}
		err = subscription.ReadFrom(append([]byte{0, 0}, data[2:]...))
	}
	subscription.Topics = sortedNames(subscription.Topics)
	return subscription, err
}

// sortedNames returns a sorted copy without duplicates, or nil if there are no names.
func sortedNames(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// readAssignment decodes a classic consumer's assignment, which may be empty.
func readAssignment(data []byte) (assigned kmsg.ConsumerMemberAssignment, err error) {
	if len(data) > 0 {
		err = assigned.ReadFrom(data)
	}
	return assigned, err
}

// appendNamed appends partitions of the named topic to keys, if the topic exists.
func appendNamed(keys []metadata.TopicIDPartition, image *metadata.Image, name string, indexes []int32) []metadata.TopicIDPartition {
	if topic := image.TopicNamed(name); topic != nil {
		return assignment.AppendKeys(keys, topic.ID, indexes)
	}
	return keys
}

func ownedPartitions(subscription kmsg.ConsumerMemberMetadata, image *metadata.Image) assignment.Set {
	var keys []metadata.TopicIDPartition
	for _, topic := range subscription.OwnedPartitions {
		keys = appendNamed(keys, image, topic.Topic, topic.Partitions)
	}
	return assignment.NewSet(keys)
}

func assignedPartitions(assigned kmsg.ConsumerMemberAssignment, image *metadata.Image) assignment.Set {
	var keys []metadata.TopicIDPartition
	for _, topic := range assigned.Topics {
		keys = appendNamed(keys, image, topic.Topic, topic.Partitions)
	}
	return assignment.NewSet(keys)
}

// encodeMemberAssignment encodes the assignment of a consumer group's classic member, in the same
// version as the member's subscription.
func encodeMemberAssignment(m *member, image *metadata.Image) []byte {
	subscription, _ := readSubscription(m.Protocols[0].Metadata) // It was checked when the member joined.
	return encodeAssignment(m.current.Assigned, min(max(subscription.Version, 0), maxConsumerProtocolVersion), image)
}

func encodeAssignment(assigned assignment.Set, version int16, image *metadata.Image) []byte {
	embedded := kmsg.ConsumerMemberAssignment{Version: version}
	for id, indexes := range assignment.ByTopic(assigned) {
		if topic := image.Topic(id); topic != nil {
			embedded.Topics = append(embedded.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Name, Partitions: indexes})
		}
	}
	return embedded.AppendTo(nil)
}
