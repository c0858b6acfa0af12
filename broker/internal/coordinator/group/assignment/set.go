package assignment

import (
	"iter"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// Unit is what a group assigns to its members: a partition or a [Task].
type Unit[U any] interface {
	comparable
	Compare(U) int
}

// SetOf is a sorted list of distinct units. It is never modified, so sets may share memory. The empty
// set is nil.
type SetOf[U Unit[U]] []U

// Set is a set of partitions.
type Set = SetOf[metadata.TopicIDPartition]

// NewSet makes a set of units, reusing the slice. The caller must not use the slice afterwards.
func NewSet[U Unit[U]](units []U) SetOf[U] {
	if len(units) == 0 {
		return nil
	}
	slices.SortFunc(units, U.Compare)
	return slices.Compact(units)
}

// Has reports whether a unit is in the set.
func (s SetOf[U]) Has(unit U) bool {
	_, found := slices.BinarySearchFunc(s, unit, U.Compare)
	return found
}

// Overlaps reports whether the sets have a unit in common.
func (s SetOf[U]) Overlaps(other SetOf[U]) bool { return slices.ContainsFunc(other, s.Has) }

// Union returns the units that are in either set.
func (s SetOf[U]) Union(other SetOf[U]) SetOf[U] {
	if len(other) == 0 {
		return s
	}
	return NewSet(slices.Concat(s, other))
}

// Intersection returns the units that are in both sets.
func (s SetOf[U]) Intersection(other SetOf[U]) SetOf[U] {
	both, _ := s.Split(other.Has)
	return both
}

// Split divides the set into the units that satisfy test and the rest.
func (s SetOf[U]) Split(test func(U) bool) (passed, failed SetOf[U]) {
	for _, unit := range s {
		if test(unit) {
			passed = append(passed, unit)
		} else {
			failed = append(failed, unit)
		}
	}
	return passed, failed
}

// AppendKeys appends the given partitions of one topic to keys.
func AppendKeys(keys []metadata.TopicIDPartition, topic metadata.TopicID, partitions []int32) []metadata.TopicIDPartition {
	for _, index := range partitions {
		keys = append(keys, metadata.TopicIDPartition{Topic: topic, Partition: index})
	}
	return keys
}

// ByTopic lists each topic of a set with its partition indexes.
func ByTopic(s Set) iter.Seq2[metadata.TopicID, []int32] {
	return runs(s, func(key metadata.TopicIDPartition) (metadata.TopicID, int32) { return key.Topic, key.Partition })
}

// runs lists each run of units that have the same name, with their partition indexes.
func runs[U any, Name comparable](units []U, parts func(U) (Name, int32)) iter.Seq2[Name, []int32] {
	return func(yield func(Name, []int32) bool) {
		var current Name
		var indexes []int32
		for _, unit := range units {
			name, index := parts(unit)
			if name != current && indexes != nil {
				if !yield(current, indexes) {
					return
				}
				indexes = nil
			}
			current, indexes = name, append(indexes, index)
		}
		if indexes != nil {
			yield(current, indexes)
		}
	}
}
