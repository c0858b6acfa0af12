package machine

import (
	"math"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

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
	if err := checkGroupIDLength(c.req.Group); err != nil {
		return err
	}
	nonMember := IsNonMemberCommit(c.req)
	switch g := s.find(c.req.Group); {
	case g != nil && g.isShareGroup(): // It refuses non-members too.
	case nonMember && (g == nil || g.empty() || c.noMember):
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
