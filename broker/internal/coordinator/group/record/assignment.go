package record

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/metadata"
)

// ConsumerGroupMetadata holds a consumer group's epoch, which is bumped whenever the assignor's input
// changes.
type ConsumerGroupMetadata struct {
	Epoch int32
	// TopicsHash is a hash of the IDs and partition counts of the subscribed topics.
	TopicsHash int64
}

// AppendTo implements Value.
func (e ConsumerGroupMetadata) AppendTo(dst []byte) []byte {
	return appendTag(kbin.AppendInt32(appendVersion(dst), e.Epoch), kbin.AppendInt64(nil, e.TopicsHash))
}

func readConsumerGroupMetadata(in *kbin.Reader) ConsumerGroupMetadata {
	e := ConsumerGroupMetadata{Epoch: in.Int32()}
	readTags(in, func(field *kbin.Reader) { e.TopicsHash = field.Int64() })
	return e
}

// TargetAssignmentMetadata is the group epoch for which the target assignment was computed.
type TargetAssignmentMetadata int32

// AppendTo implements Value.
func (e TargetAssignmentMetadata) AppendTo(dst []byte) []byte {
	return appendNoTags(kbin.AppendInt32(appendVersion(dst), int32(e)))
}

func readTargetAssignmentMetadata(in *kbin.Reader) TargetAssignmentMetadata {
	e := TargetAssignmentMetadata(in.Int32())
	readTags(in, nil)
	return e
}

// TargetAssignmentMember is one member's share of the target assignment.
type TargetAssignmentMember assignment.Set

// AppendTo implements Value.
func (t TargetAssignmentMember) AppendTo(dst []byte) []byte {
	return appendNoTags(appendSet(appendVersion(dst), assignment.Set(t), nil))
}

func readTargetAssignmentMember(in *kbin.Reader) TargetAssignmentMember {
	t := TargetAssignmentMember(readSet(in, nil))
	readTags(in, nil)
	return t
}

// MemberState is how far a member is in its reconciliation. The numbers are Kafka's, and are stored.
type MemberState int8

const (
	// Stable means that the member has all of the target assignment of its epoch.
	Stable MemberState = 0
	// UnrevokedPartitions means that the member must revoke partitions, and keeps its epoch until it
	// has.
	UnrevokedPartitions MemberState = 1
	// UnreleasedPartitions means that the member waits for partitions that other members have not
	// revoked yet.
	UnreleasedPartitions MemberState = 2
)

// CurrentAssignment is a member's epoch and the partitions that it owns.
type CurrentAssignment struct {
	Epoch, PreviousEpoch        int32
	State                       MemberState
	Assigned, PendingRevocation assignment.Set
	// AssignmentEpochs has, for each partition of either set, the member epoch in which it was
	// assigned.
	AssignmentEpochs map[metadata.TopicIDPartition]int32
}

// AppendTo implements Value.
func (c CurrentAssignment) AppendTo(dst []byte) []byte {
	dst = kbin.AppendInt32(kbin.AppendInt32(appendVersion(dst), c.Epoch), c.PreviousEpoch)
	dst = kbin.AppendInt8(dst, int8(c.State))
	return appendNoTags(appendSet(appendSet(dst, c.Assigned, c.AssignmentEpochs), c.PendingRevocation, c.AssignmentEpochs))
}

func readCurrentAssignment(in *kbin.Reader) CurrentAssignment {
	c := CurrentAssignment{Epoch: in.Int32(), PreviousEpoch: in.Int32(), State: MemberState(in.Int8())}
	c.AssignmentEpochs = map[metadata.TopicIDPartition]int32{}
	c.Assigned = readSet(in, c.AssignmentEpochs)
	c.PendingRevocation = readSet(in, c.AssignmentEpochs)
	readTags(in, nil)
	return c
}

// appendSet encodes a set by topic. Unless since is nil, each topic gets a tagged field with the
// assignment epochs of its partitions.
func appendSet(dst []byte, set assignment.Set, since map[metadata.TopicIDPartition]int32) []byte {
	var topics []byte
	count := 0
	for topic, indexes := range set.ByTopic() {
		count++
		topics = appendArray(kbin.AppendUuid(topics, topic), indexes, kbin.AppendInt32)
		if since == nil {
			topics = appendNoTags(topics)
			continue
		}
		topics = appendTag(topics, appendArray(nil, indexes, func(dst []byte, index int32) []byte {
			return kbin.AppendInt32(dst, since[metadata.TopicIDPartition{Topic: topic, Partition: index}])
		}))
	}
	return append(kbin.AppendCompactArrayLen(dst, count), topics...)
}

// readSet decodes a set. Unless since is nil, it stores the partitions' assignment epochs there.
func readSet(in *kbin.Reader, since map[metadata.TopicIDPartition]int32) assignment.Set {
	var keys []metadata.TopicIDPartition
	for n := in.CompactArrayLen(); n > 0 && in.Ok(); n-- {
		first := len(keys)
		keys = assignment.AppendKeys(keys, in.Uuid(), readArray(in, (*kbin.Reader).Int32))
		readTags(in, func(field *kbin.Reader) {
			if epochs := readArray(field, (*kbin.Reader).Int32); since != nil && len(epochs) == len(keys)-first {
				for i, epoch := range epochs {
					since[keys[first+i]] = epoch
				}
			}
		})
	}
	return assignment.NewSet(keys)
}
