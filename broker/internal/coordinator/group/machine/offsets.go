package machine

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// firstVersionByTopicID is the version from which OffsetCommit and OffsetFetch use topic IDs instead
// of names.
const firstVersionByTopicID = 10

// findPartition checks that a partition exists, and returns its topic. The topic is looked up by ID
// if byID is set, and otherwise by name.
func findPartition(image *metadata.Image, byID bool, name string, id metadata.TopicID, index int32) (*metadata.Topic, error) {
	topic := image.TopicNamed(name)
	if byID {
		if topic = image.Topic(id); topic == nil {
			return nil, kerr.UnknownTopicID
		}
	}
	if topic == nil || index < 0 || index >= topic.PartitionCount {
		return nil, kerr.UnknownTopicOrPartition
	}
	return topic, nil
}

// Commit is an OffsetCommit request whose partitions have been checked against the metadata, with the
// response that is being built for it.
type Commit struct {
	req *kmsg.OffsetCommitRequest
	// noMember marks a transactional commit that names no group member, as producers did before
	// KIP-447.
	noMember bool
	response *kmsg.OffsetCommitResponse
	entries  []commitEntry
}

// commitEntry is a partition of the request that exists.
type commitEntry struct {
	topic  *metadata.Topic
	asked  *kmsg.OffsetCommitRequestTopicPartition
	answer *kmsg.OffsetCommitResponseTopicPartition
}

// NewCommit prepares a commit, and sets the error for each partition that does not exist. It needs no
// Machine, so it can run outside the shard's lock.
func NewCommit(req *kmsg.OffsetCommitRequest, image *metadata.Image) *Commit {
	c := &Commit{req: req, response: req.ResponseKind().(*kmsg.OffsetCommitResponse)}
	for _, asked := range req.Topics {
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(asked.Partitions))
		for i := range asked.Partitions {
			index := asked.Partitions[i].Partition
			topic, err := findPartition(image, req.Version >= firstVersionByTopicID, asked.Topic, asked.TopicID, index)
			answers[i].Partition, answers[i].ErrorCode = index, kafkaerr.Code(err)
			if err == nil {
				c.entries = append(c.entries, commitEntry{topic, &asked.Partitions[i], &answers[i]})
			}
		}
		c.response.Topics = append(c.response.Topics,
			kmsg.OffsetCommitResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: answers})
	}
	return c
}

// Response returns the response. If err is not nil, it becomes the error of every partition that
// exists.
func (c *Commit) Response(err error) *kmsg.OffsetCommitResponse {
	if err != nil {
		for _, entry := range c.entries {
			entry.answer.ErrorCode = kafkaerr.Code(err)
		}
	}
	return c.response
}

// metadataTooLong counts as Kafka does: despite its name, offset.metadata.max.bytes limits the UTF-16 units of a
// Java string. The bytes must still fit the strings of older message versions.
func metadataTooLong(text string, limit int) bool {
	return len(text) > maxStringBytes || len(text) > limit && len(utf16.Encode([]rune(text))) > limit
}

// OffsetCommit stores offsets.
func (s *Step) OffsetCommit(c *Commit) error {
	if len(c.entries) == 0 {
		return nil
	}
	s.readsOffsets = true
	if err := s.checkCommitter(c); err != nil {
		return err
	}
	first := len(s.records)
	for _, entry := range c.entries {
		if metadataTooLong(orEmpty(entry.asked.Metadata), s.config.MaxOffsetMetadata) {
			entry.answer.ErrorCode = kerr.OffsetMetadataTooLarge.Code
			continue
		}
		s.writeOffset(topicPartition{entry.topic.Name, entry.asked.Partition}, s.newOffset(c.req, entry))
	}
	s.dropSuperseded(first)
	return nil
}

// checkCommitter checks that the sender may commit. A client that is not a member may do so only
// while the group is empty, or in a transaction that names no member.
func (s *Step) checkCommitter(c *Commit) error {
	if err := checkLength(kerr.InvalidGroupID, "group ID", c.req.Group, maxNameBytes); err != nil {
		return err
	}
	outsider := IsOutsiderCommit(c.req)
	switch g := s.find(c.req.Group); {
	case g != nil && g.isShareGroup(): // It refuses outsiders too.
	case outsider && (g == nil || g.empty() || c.noMember):
		if err := s.checkGroupLimit(c.req.Group); err != nil {
			return err
		}
		s.create(c.req.Group)
		return nil
	case g == nil && c.req.Version >= 9:
		return kerr.GroupIDNotFound
	case g == nil:
		return kerr.IllegalGeneration
	}
	partitions := make([]metadata.TopicIDPartition, len(c.entries))
	for i, entry := range c.entries {
		partitions[i] = metadata.TopicIDPartition{Topic: entry.topic.ID, Partition: entry.asked.Partition}
	}
	return s.group.checkCommit(s, c.req, partitions)
}

func (s *Step) newOffset(req *kmsg.OffsetCommitRequest, entry commitEntry) record.Offset {
	now := s.Now.UnixMilli()
	offset := record.Offset{
		Offset:      entry.asked.Offset,
		LeaderEpoch: max(entry.asked.LeaderEpoch, -1),
		Metadata:    orEmpty(entry.asked.Metadata),
		Topic:       entry.topic.ID,
		CommittedAt: now,
	}
	if req.Version == 1 && entry.asked.Timestamp > 0 {
		offset.CommittedAt = entry.asked.Timestamp
	}
	if req.Version >= 2 && req.Version <= 4 && req.RetentionTimeMillis >= 0 {
		offset.ExpiresAt = now + min(req.RetentionTimeMillis, math.MaxInt64-now)
	}
	return offset
}

// writeOffset adds a record that sets an offset, or a tombstone if value is nil.
func (s *Step) writeOffset(at topicPartition, value record.Value) {
	key := record.Key{Kind: record.KindOffsetCommit, Group: s.group.id, Name: at.topic, Partition: at.index}
	s.records = append(s.records, record.Record{Key: key, Value: value})
}

// dropSuperseded keeps only the last record of each key, among the records from index first on. Every
// record repeats the group ID, so a request that names one partition many times could otherwise write
// a thousand times its own size.
func (s *Step) dropSuperseded(first int) {
	last := map[record.Key]int{}
	for i, r := range s.records[first:] {
		last[r.Key] = i
	}
	kept := s.records[:first]
	for i, r := range s.records[first:] {
		if last[r.Key] == i {
			kept = append(kept, r)
		}
	}
	s.records = kept
}

func (g *group) offsetsInOrder() []topicPartition {
	return slices.SortedFunc(maps.Keys(g.offsets), func(a, b topicPartition) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.index, b.index))
	})
}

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
