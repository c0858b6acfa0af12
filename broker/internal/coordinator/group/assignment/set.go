package assignment

import (
	"iter"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// Set is a sorted list of distinct partitions. A Set is never modified, so sets may share memory. The
// empty set is nil.
type Set []metadata.TopicIDPartition

// NewSet makes a set of keys, reusing the slice. The caller must not use keys afterwards.
func NewSet(keys []metadata.TopicIDPartition) Set {
	if len(keys) == 0 {
		return nil
	}
	slices.SortFunc(keys, metadata.TopicIDPartition.Compare)
	return slices.Compact(keys)
}

// AppendKeys appends the given partitions of one topic to keys.
func AppendKeys(keys []metadata.TopicIDPartition, topic metadata.TopicID, partitions []int32) []metadata.TopicIDPartition {
	for _, index := range partitions {
		keys = append(keys, metadata.TopicIDPartition{Topic: topic, Partition: index})
	}
	return keys
}

// Has reports whether key is in the set.
func (s Set) Has(key metadata.TopicIDPartition) bool {
	_, found := slices.BinarySearchFunc(s, key, metadata.TopicIDPartition.Compare)
	return found
}

// Overlaps reports whether the sets have a partition in common.
func (s Set) Overlaps(other Set) bool { return slices.ContainsFunc(other, s.Has) }

// Split divides the set into the partitions that satisfy test and the rest.
func (s Set) Split(test func(metadata.TopicIDPartition) bool) (passed, failed Set) {
	for _, key := range s {
		if test(key) {
			passed = append(passed, key)
		} else {
			failed = append(failed, key)
		}
	}
	return passed, failed
}

// ByTopic lists each topic with its partition indexes.
func (s Set) ByTopic() iter.Seq2[metadata.TopicID, []int32] {
	return func(yield func(metadata.TopicID, []int32) bool) {
		var indexes []int32
		for i, key := range s {
			indexes = append(indexes, key.Partition)
			if i+1 < len(s) && s[i+1].Topic == key.Topic {
				continue
			}
			if !yield(key.Topic, indexes) {
				return
			}
			indexes = nil
		}
	}
}
