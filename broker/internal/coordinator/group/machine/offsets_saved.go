package machine

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// SavedGroup is what a backup keeps of a group.
type SavedGroup struct {
	ID string `cbor:"1,keyasint"`
	// Share means that the offsets are the start offsets of a share group.
	Share   bool          `cbor:"2,keyasint,omitempty"`
	Offsets []SavedOffset `cbor:"3,keyasint,omitempty"`
}

// SavedOffset has no time, so a group that commits the same offset again does not change its backup.
type SavedOffset struct {
	Key      metadata.TopicIDPartition `cbor:"1,keyasint"`
	Offset   int64                     `cbor:"2,keyasint,omitempty"`
	Metadata string                    `cbor:"3,keyasint,omitempty"`
	// TopicPartitions is that of record.ShareState.
	TopicPartitions int32 `cbor:"4,keyasint,omitempty"`
}

// SaveGroups returns the offset after the partition's last record and, unless that is knownEnd, every group that has
// offsets. They are in no order, because the caller can sort them without the shard's lock.
func (s *Step) SaveGroups(knownEnd int64) (end int64, groups []SavedGroup) {
	s.readsAll = true
	if s.machine.end == knownEnd {
		return knownEnd, nil
	}
	for _, g := range s.machine.groups {
		saved := SavedGroup{ID: g.id, Share: g.isShareGroup(), Offsets: make([]SavedOffset, 0, len(g.offsets))}
		for at, offset := range g.offsets {
			key := metadata.TopicIDPartition{Topic: offset.Topic, Partition: at.index}
			if s.Image.Partition(key) != nil { // An unknown one is kept, since this broker's metadata may lag behind the log.
				offset = s.withinFailover(offset, s.Image.Topic(key.Topic), at.index)
			}
			if offset.Offset >= 0 {
				saved.Offsets = append(saved.Offsets, SavedOffset{Key: key, Offset: offset.Offset, Metadata: offset.Metadata})
			}
		}
		for key, state := range g.shareStates() {
			saved.Offsets = append(saved.Offsets, SavedOffset{Key: key, Offset: state.Progress.StartOffset(), TopicPartitions: state.TopicPartitions})
		}
		if len(saved.Offsets) > 0 {
			groups = append(groups, saved)
		}
	}
	return s.machine.end, groups
}

// RestoreGroup stores a backup's offsets in the topics that await them. The group may have members, since those get
// no offset in such a topic yet. An offset that the group has already stays.
func (s *Step) RestoreGroup(saved SavedGroup) error {
	s.readsOffsets = true
	offsets := slices.DeleteFunc(slices.Clone(saved.Offsets), func(o SavedOffset) bool {
		return s.Image.Partition(o.Key) == nil || !s.Image.Topic(o.Key.Topic).AwaitsOffsets()
	})
	switch g := s.find(saved.ID); {
	case len(offsets) == 0:
		return nil
	case saved.Share:
		return s.restoreShareGroup(saved.ID, offsets)
	case g != nil && g.isShareGroup():
		return kafkaerr.New(kerr.GroupIDNotFound, "a share group has its ID here")
	}
	if err := s.findOrCreateForOffsets(saved.ID); err != nil {
		return err
	}
	for _, o := range offsets {
		topic := s.Image.Topic(o.Key.Topic)
		if at := (topicPartition{topic.Name, o.Key.Partition}); s.offsetOf(topic, at.index).Offset < 0 && len(s.group.pendingOffsets[at]) == 0 {
			s.writeOffset(at, record.Offset{Offset: o.Offset, LeaderEpoch: -1, Metadata: o.Metadata, Topic: topic.ID, CommittedAt: s.Now.UnixMilli()})
		}
	}
	return nil
}

func (s *Step) restoreShareGroup(id string, offsets []SavedOffset) error {
	if _, err := s.findOrCreateShareGroup(id); err != nil {
		return err
	}
	for _, o := range offsets {
		if old, found := s.group.shareState(o.Key); !found {
			s.writeShareState(o.Key, record.ShareState{
				Epoch: s.newStateEpoch(old), LeaderEpoch: -1, Progress: inflight.Progress{Next: o.Offset},
				TopicPartitions: cmp.Or(o.TopicPartitions, s.Image.Topic(o.Key.Topic).PartitionCount),
			})
		}
	}
	return nil
}
