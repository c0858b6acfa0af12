package record

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/metadata"
)

// CurrentPartitions is the current assignment of a member of a consumer or share group.
type CurrentPartitions = CurrentAssignment[metadata.TopicIDPartition]

// Consumer has the records of a consumer group (KIP-848).
var Consumer = &Schema[metadata.TopicIDPartition]{
	Group:       &Format[GroupEpoch]{KindConsumerGroupMetadata, appendConsumerGroup, readConsumerGroup},
	TargetEpoch: targetEpochFormat(KindTargetAssignmentMetadata),
	Member:      &Format[Member]{KindMemberMetadata, appendConsumerMember, readConsumerMember},
	Target:      &Format[assignment.Set]{KindTargetAssignmentMember, appendTargetPartitions, readTargetPartitions},
	Current:     &Format[CurrentPartitions]{KindCurrentAssignment, appendConsumerCurrent, readConsumerCurrent},
}

func appendConsumerGroup(dst []byte, e GroupEpoch) []byte {
	return appendTag(kbin.AppendInt32(dst, e.Epoch), kbin.AppendInt64(nil, e.Hash))
}

func readConsumerGroup(in *kbin.Reader) GroupEpoch {
	e := GroupEpoch{Epoch: in.Int32()}
	readTags(in, func(field *kbin.Reader) { e.Hash = field.Int64() })
	return e
}

func appendTargetPartitions(dst []byte, target assignment.Set) []byte {
	return appendNoTags(appendSet(dst, target, nil))
}

func readTargetPartitions(in *kbin.Reader) assignment.Set { return skipTags(in, readSet(in, nil)) }

func appendConsumerCurrent(dst []byte, c CurrentPartitions) []byte {
	dst = appendSet(appendEpochs(dst, c), c.Assigned, c.AssignmentEpochs)
	return appendNoTags(appendSet(dst, c.PendingRevocation, c.AssignmentEpochs))
}

func readConsumerCurrent(in *kbin.Reader) CurrentPartitions {
	c := readEpochs[metadata.TopicIDPartition](in)
	c.Assigned = readSet(in, c.AssignmentEpochs)
	c.PendingRevocation = readSet(in, c.AssignmentEpochs)
	return skipTags(in, c)
}

// appendSet encodes a set by topic, with the partitions' assignment epochs unless since is nil.
func appendSet(dst []byte, set assignment.Set, since map[metadata.TopicIDPartition]int32) []byte {
	var topics []byte
	count := 0
	for topic, indexes := range assignment.ByTopic(set) {
		count++
		topics = appendArray(kbin.AppendUuid(topics, topic), indexes, kbin.AppendInt32)
		topics = appendAssignmentEpochs(topics, assignment.AppendKeys(nil, topic, indexes), since)
	}
	return append(kbin.AppendCompactArrayLen(dst, count), topics...)
}

// readSet decodes a set. Unless since is nil, it stores the partitions' assignment epochs there.
func readSet(in *kbin.Reader, since map[metadata.TopicIDPartition]int32) assignment.Set {
	var keys []metadata.TopicIDPartition
	for n := in.CompactArrayLen(); n > 0 && in.Ok(); n-- {
		first := len(keys)
		keys = assignment.AppendKeys(keys, in.Uuid(), readArray(in, (*kbin.Reader).Int32))
		readAssignmentEpochs(in, keys[first:], since)
	}
	return assignment.NewSet(keys)
}
