package machine

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// OffsetFetch returns one group's offsets, or all of them if the list of topics is null. An offset
// belongs to a topic ID, so it disappears with its topic, even before the cleanup has deleted it.
func (s *Step) OffsetFetch(req kmsg.OffsetFetchRequestGroup, version int16, requireStable bool) ([]kmsg.OffsetFetchResponseGroupTopic, error) {
	s.readsOffsets, s.requireStable = true, requireStable
	if g := s.find(req.Group); g != nil && (req.MemberID != nil || req.MemberEpoch >= 0) {
		if err := g.checkFetch(orEmpty(req.MemberID), req.MemberEpoch); err != nil {
			return nil, err
		}
	}
	if req.Topics == nil {
		return s.allOffsets(), nil
	}
	var topics []kmsg.OffsetFetchResponseGroupTopic
	for _, asked := range req.Topics {
		topic, byID := s.Image.TopicNamed(asked.Topic), version >= firstVersionByTopicID
		if byID {
			topic = s.Image.Topic(asked.TopicID)
		}
		// A consumer that heard of no offset would reset its position. Only a client that asks for stable offsets
		// is sure to know the error that holds up a single partition.
		if topic != nil && topic.AwaitsOffsets() && !requireStable {
			return nil, kerr.CoordinatorLoadInProgress
		}
		topics = append(topics, s.topicOffsets(asked, topic, byID))
	}
	return topics, nil
}

func (s *Step) topicOffsets(asked kmsg.OffsetFetchRequestGroupTopic, topic *metadata.Topic, byID bool) kmsg.OffsetFetchResponseGroupTopic {
	result := kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topic, TopicID: asked.TopicID}
	for _, index := range asked.Partitions {
		partition := s.fetched(topic, index)
		if byID && topic == nil {
			partition.ErrorCode = kerr.UnknownTopicID.Code
		}
		result.Partitions = append(result.Partitions, partition)
	}
	return result
}

// offsetOf returns a partition's committed offset, or -1 if it has none.
func (s *Step) offsetOf(topic *metadata.Topic, index int32) record.Offset {
	if s.group != nil && topic != nil {
		if offset := s.group.offsets[topicPartition{topic.Name, index}]; offset.Topic == topic.ID {
			return offset
		}
	}
	return record.Offset{Offset: -1, LeaderEpoch: -1}
}

func (s *Step) allOffsets() (topics []kmsg.OffsetFetchResponseGroupTopic) {
	if s.group == nil {
		return nil
	}
	for _, at := range s.group.offsetsInOrder() {
		offset := s.group.offsets[at]
		topic := s.Image.Topic(offset.Topic)
		if topic == nil {
			continue
		}
		if len(topics) == 0 || topics[len(topics)-1].Topic != at.topic {
			topics = append(topics, kmsg.OffsetFetchResponseGroupTopic{Topic: at.topic, TopicID: offset.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, s.fetched(topic, at.index))
	}
	return topics
}

// fetched returns the response entry for one partition.
func (s *Step) fetched(topic *metadata.Topic, index int32) kmsg.OffsetFetchResponseGroupTopicPartition {
	offset, code := s.offsetOf(topic, index), int16(0)
	if s.requireStable && topic != nil && (topic.AwaitsOffsets() || s.group != nil && len(s.group.pendingOffsets[topicPartition{topic.Name, index}]) > 0) {
		offset, code = s.offsetOf(nil, index), kerr.UnstableOffsetCommit.Code
	}
	if offset.Offset > 0 {
		offset = s.withinFailover(offset, topic, index)
	}
	return kmsg.OffsetFetchResponseGroupTopicPartition{
		Partition: index, Offset: offset.Offset, LeaderEpoch: offset.LeaderEpoch, Metadata: new(offset.Metadata), ErrorCode: code,
	}
}

// withinFailover lowers an offset from before a failover to where its partition stopped. It can lie beyond that if the
// mirror had been emptied to be copied again, and the group would then skip the records that are written next.
func (s *Step) withinFailover(offset record.Offset, topic *metadata.Topic, index int32) record.Offset {
	if topic.Mirror == nil || topic.Mirror.End != metadata.FailedOver || topic.Mirror.Since == 0 { // 0 is for a reversal that was given up.
		return offset
	}
	m := s.Image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: index}).Mirror
	hasStopped := m != nil && (m.State == metadata.MirrorStopped || m.State == metadata.MirrorEnded)
	if hasStopped && m.Truncation.LeaderEpoch > 0 && offset.Offset > m.StopOffset && (offset.Mirrored || offset.CommittedAt < m.CompleteAt) {
		offset.Offset, offset.LeaderEpoch = m.StopOffset, -1
	}
	return offset
}
