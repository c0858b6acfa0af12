package machine

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// OffsetDelete deletes the offsets of topics that no member subscribes to.
func (s *Step) OffsetDelete(req *kmsg.OffsetDeleteRequest) ([]kmsg.OffsetDeleteResponseTopic, error) {
	if err := checkGroupID(req.Group); err != nil {
		return nil, err
	}
	g := s.find(req.Group)
	if g == nil || g.isShareGroup() {
		return nil, kerr.GroupIDNotFound
	}
	if g.isClassic() && !g.empty() && g.listing().ProtocolType != consumerProtocolType {
		return nil, kerr.NonEmptyGroup
	}
	s.readsOffsets = true
	subscribed := g.subscribed(s)
	defer s.dropSuperseded(len(s.records))
	var topics []kmsg.OffsetDeleteResponseTopic
	for _, asked := range req.Topics {
		topic := kmsg.OffsetDeleteResponseTopic{Topic: asked.Topic}
		for _, partition := range asked.Partitions {
			err := s.deleteOffset(topicPartition{asked.Topic, partition.Partition}, subscribed)
			topic.Partitions = append(topic.Partitions,
				kmsg.OffsetDeleteResponseTopicPartition{Partition: partition.Partition, ErrorCode: kafkaerr.Code(err)})
		}
		topics = append(topics, topic)
	}
	return topics, nil
}

func (s *Step) deleteOffset(at topicPartition, subscribed func(string) bool) error {
	if _, err := findPartition(s.Image, false, at.topic, metadata.TopicID{}, at.index); err != nil {
		return err
	}
	if subscribed(at.topic) {
		return kerr.GroupSubscribedToTopic
	}
	if _, ok := s.group.offsets[at]; ok || len(s.group.pendingOffsets[at]) > 0 {
		s.writeOffset(at, nil)
	}
	return nil
}

// cleanUpOffsets deletes the offsets that have expired or whose topic is gone. It deletes the group
// too, if nothing is left. A share group and its state never expire.
func (s *Step) cleanUpOffsets() {
	g := s.group
	if g.isShareGroup() {
		s.deleteShareStates(func(topic metadata.TopicID) bool { return s.Image.Topic(topic) == nil })
		return
	}
	subscribed := g.subscribed(s)
	for _, at := range g.offsetsInOrder() {
		offset := g.offsets[at]
		// A tombstone would also delete the pending offsets, which may belong to a new topic of the same
		// name.
		if len(g.pendingOffsets[at]) == 0 && (s.Image.Topic(offset.Topic) == nil || !subscribed(at.topic) && s.expired(offset) && !s.linkKeeps(offset, at.index)) {
			s.writeOffset(at, nil)
		}
	}
	if len(s.records) == len(g.offsets) && g.empty() && len(g.pendingMembers)+len(g.pendingOffsets) == 0 {
		s.deleteMemberRecords()
		s.dropsGroup = true
	}
}

// expired reports whether an offset's retention has passed. In an empty group, retention counts from
// when the last member left, however old the commit is (KIP-211).
func (s *Step) expired(offset record.Offset) bool {
	if offset.ExpiresAt != 0 {
		return s.Now.UnixMilli() >= offset.ExpiresAt
	}
	since := offset.CommittedAt
	if s.group.empty() {
		since = max(since, s.group.storedAt.UnixMilli())
	}
	return s.Now.UnixMilli()-since >= s.config.OffsetsRetention.Milliseconds()
}
