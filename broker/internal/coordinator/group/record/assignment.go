package record

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/metadata"
)

// Epoch rises whenever the input to a consumer group's assignor changes.
type Epoch struct {
	Epoch int32
	// TopicsHash covers the IDs and sizes of the subscribed topics.
	TopicsHash int64
}

// AppendTo implements Value.
func (e Epoch) AppendTo(dst []byte) []byte {
	return appendTag(kbin.AppendInt32(appendVersion(dst), e.Epoch), kbin.AppendInt64(nil, e.TopicsHash))
}

func readEpoch(in *kbin.Reader) Epoch {
	e := Epoch{Epoch: in.Int32()}
	readTags(in, func(field *kbin.Reader) { e.TopicsHash = field.Int64() })
	return e
}

// TargetEpoch is the group epoch for which the targets were computed.
type TargetEpoch int32

// AppendTo implements Value.
func (e TargetEpoch) AppendTo(dst []byte) []byte {
	return appendNoTags(kbin.AppendInt32(appendVersion(dst), int32(e)))
}

func readTargetEpoch(in *kbin.Reader) TargetEpoch {
	e := TargetEpoch(in.Int32())
	readTags(in, nil)
	return e
}

// Target is what the assignor wants a member to have.
type Target assignment.Set

// AppendTo implements Value.
func (t Target) AppendTo(dst []byte) []byte {
	return appendNoTags(appendSet(appendVersion(dst), assignment.Set(t), nil))
}

func readTarget(in *kbin.Reader) Target {
	t := Target(readSet(in, nil))
	readTags(in, nil)
	return t
}

// Progress says what stands between a member and its target. It is stored, with Kafka's numbers.
type Progress int8

const (
	// Settled members have all of the target of their epoch.
	Settled Progress = 0
	// Revoking members have been told to give partitions up, and keep their epoch until they do.
	Revoking Progress = 1
	// Waiting members lack partitions that others have yet to give up.
	Waiting Progress = 2
)

// Current is what a member may hold now.
type Current struct {
	Epoch, PreviousEpoch int32
	Progress             Progress
	Assigned, Revoking   assignment.Set
	// Since has, for each partition of either set, the member epoch in which it was given.
	Since map[metadata.TopicIDPartition]int32
}

// AppendTo implements Value.
func (c Current) AppendTo(dst []byte) []byte {
	dst = kbin.AppendInt32(kbin.AppendInt32(appendVersion(dst), c.Epoch), c.PreviousEpoch)
	dst = kbin.AppendInt8(dst, int8(c.Progress))
	return appendNoTags(appendSet(appendSet(dst, c.Assigned, c.Since), c.Revoking, c.Since))
}

func readCurrent(in *kbin.Reader) Current {
	c := Current{Epoch: in.Int32(), PreviousEpoch: in.Int32(), Progress: Progress(in.Int8())}
	c.Since = map[metadata.TopicIDPartition]int32{}
	c.Assigned = readSet(in, c.Since)
	c.Revoking = readSet(in, c.Since)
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
