package machine

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
)

// The operations in this file write nothing. They say what a request would replace, so that the audit trail can record
// that before the request runs.

// Offsets holds an offset for each of some partitions.
type Offsets = map[metadata.TopicIDPartition]int64

// IsNonMemberCommit reports whether a commit comes from no member of its group.
func IsNonMemberCommit(req *kmsg.OffsetCommitRequest) bool {
	return req.Version == 0 || req.Generation < 0
}

// Offsets returns what the commit asks for, in the partitions that exist.
func (c *Commit) Offsets() Offsets {
	offsets := make(Offsets, len(c.entries))
	for _, entry := range c.entries {
		offsets[metadata.TopicIDPartition{Topic: entry.topic.ID, Partition: entry.asked.Partition}] = entry.asked.Offset
	}
	return offsets
}

// Offsets returns a group's committed offsets or, for a share group, its start offsets.
func (s *Step) Offsets(id string) Offsets {
	offsets := Offsets{}
	if g := s.find(id); g != nil && g.isShareGroup() {
		for key, state := range s.ShareStates(id) {
			offsets[key] = state.Progress.StartOffset()
		}
	} else if g != nil {
		for at, offset := range g.offsets {
			offsets[metadata.TopicIDPartition{Topic: offset.Topic, Partition: at.index}] = offset.Offset
		}
	}
	return offsets
}

// PreviewCommit returns the offsets that a non-member's commit would replace, or the error with which it would be refused.
func (s *Step) PreviewCommit(c *Commit) (Offsets, error) {
	err := cmp.Or(checkGroupIDLength(c.req.Group), s.checkGroupLimit(c.req.Group))
	if g := s.find(c.req.Group); err == nil && g != nil && (g.isShareGroup() || !g.empty()) {
		err = s.checkCommitter(c)
	}
	offsets := Offsets{}
	for _, entry := range c.entries {
		offsets[metadata.TopicIDPartition{Topic: entry.topic.ID, Partition: entry.asked.Partition}] = s.offsetOf(entry.topic, entry.asked.Partition).Offset
	}
	return offsets, err
}

// PreviewDeletion returns the offsets that DeleteGroup would delete, or the error with which it would be refused.
func (s *Step) PreviewDeletion(id string) (Offsets, error) {
	if _, err := s.findDeletable(id); err != nil {
		return nil, err
	}
	return s.Offsets(id), nil
}
