package machine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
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

func (s *Step) findOrCreateForOffsets(group string) error {
	if s.group != nil {
		return nil
	}
	err := cmp.Or(checkGroupIDLength(group), s.checkGroupLimit(group))
	if err == nil {
		s.create(group)
	}
	return err
}
