package machine

import (
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// MirroredOffset is a group's offset at the source of a link.
type MirroredOffset struct {
	Key      metadata.TopicIDPartition
	Offset   int64
	Metadata string
}

// CommitMirrored stores the offsets of partitions that are being copied, unless checkOnly is set. It returns those
// that the group does not have afterwards.
//
// Consumers may move here before their producers do. So a group with members is left alone, and an offset that a
// client has committed here is replaced only by a higher one. A copied offset follows the source both ways. None
// is written while a transaction has an offset pending for its partition, because the later record would win.
func (s *Step) CommitMirrored(group string, offsets []MirroredOffset, checkOnly bool) (differing []MirroredOffset, err error) {
	s.readsOffsets = true
	g := s.find(group)
	inUse := g != nil && (!g.empty() || g.isShareGroup())
	for _, source := range offsets {
		topic, partition := s.Image.Topic(source.Key.Topic), s.Image.Partition(source.Key)
		if partition == nil || !partition.Mirror.Copying() {
			continue
		}
		here := s.offsetOf(topic, source.Key.Partition)
		committedHere := here.Offset >= 0 && !here.Mirrored && here.CommittedAt >= topic.Mirror.Since
		same := here.Offset == source.Offset && (committedHere || here.Metadata == source.Metadata)
		// An offset that never changes is written again now and then, or it could expire just after a failover.
		fresh := here.Mirrored && s.Now.UnixMilli()-here.CommittedAt < s.config.OffsetsRetention.Milliseconds()/10
		pending := g != nil && len(g.pendingOffsets[topicPartition{topic.Name, source.Key.Partition}]) > 0
		switch {
		case checkOnly || inUse || pending || committedHere && here.Offset >= source.Offset || len(source.Metadata) > maxStringBytes:
			if !same {
				differing = append(differing, source)
			}
		case !same || !fresh:
			if err := s.findOrCreateForOffsets(group); err != nil {
				return nil, err
			}
			// The source's leader epochs mean nothing here.
			s.writeOffset(topicPartition{topic.Name, source.Key.Partition}, record.Offset{
				Offset: source.Offset, LeaderEpoch: -1, Metadata: source.Metadata, Topic: topic.ID, CommittedAt: s.Now.UnixMilli(), Mirrored: true,
			})
		}
	}
	return differing, nil
}

// linkKeeps reports whether a copied offset outlasts its retention. That counts only up to the link's last complete
// copy, which would have renewed the offset if the source still had it, so a source that is down for days takes no
// offsets with it. When the partition begins to take writes, the retention starts again.
func (s *Step) linkKeeps(offset record.Offset, index int32) bool {
	partition := s.Image.Partition(metadata.TopicIDPartition{Topic: offset.Topic, Partition: index})
	if !offset.Mirrored || partition == nil || partition.Mirror == nil {
		return false
	}
	retention := s.config.OffsetsRetention.Milliseconds()
	switch state := partition.Mirror; {
	case state.Copying():
		return s.config.OffsetsCopiedAt(s.Image.Topic(offset.Topic).Mirror.Link).UnixMilli()-offset.CommittedAt < retention
	case state.ReadOnly():
		return true
	default:
		return s.Now.UnixMilli()-state.CompleteAt < retention
	}
}
