package record

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/metadata"
)

// ConsumerGroupMetadata rises whenever the input to a consumer group's assignor changes.
type ConsumerGroupMetadata struct {
	Epoch int32
	// TopicsHash covers the IDs and sizes of the subscribed topics.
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

// TargetAssignmentMetadata is the group epoch for which the targets were computed.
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

// TargetAssignmentMember is what the assignor wants a member to have.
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

// MemberState says what stands between a member and its target. It is stored, with Kafka's numbers.
type MemberState int8

const (
	// Stable members have all of the target of their epoch.
	Stable MemberState = 0
	// UnrevokedPartitions members have been told to give partitions up, and keep their epoch until they do.
	UnrevokedPartitions MemberState = 1
	// UnreleasedPartitions members lack partitions that others have yet to give up.
	UnreleasedPartitions MemberState = 2
)

// CurrentAssignment is what a member may hold now.
type CurrentAssignment struct {
	Epoch, PreviousEpoch        int32
	State                       MemberState
	Assigned, PendingRevocation assignment.Set
	// AssignmentEpochs has, for each partition of either set, the member epoch in which it was given.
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

// appendSet tags each topic with the epochs of its partitions, unless since is nil.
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

// readSet puts the epochs of the partitions into since, unless that is nil.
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
