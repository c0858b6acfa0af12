package topology

import (
	"fmt"
	"slices"
)

// partitionCounts has the partition count of each topic for which it is known.
type partitionCounts map[string]int32

// newPartitionCounts starts from the source topics, and from the repartition topics that ask for a count.
// Any other repartition topic gets a partition for each task of the first subtopology that writes it.
//
// A join on a foreign key makes a cycle, so a subtopology cannot wait until all its inputs are known. It
// goes by those that are known when its turn comes. Kafka does the same, and the counts must agree with
// the topics that it has created.
func newPartitionCounts(t Topology, ofSource func(topic string) int32) partitionCounts {
	counts := partitionCounts{}
	for _, s := range t.Subtopologies {
		for _, name := range s.SourceTopics {
			counts[name] = ofSource(name)
		}
		for _, topic := range s.RepartitionSourceTopics {
			if topic.NumPartitions > 0 {
				counts[topic.Topic] = topic.NumPartitions
			}
		}
	}
	waiting := slices.Clone(t.Subtopologies)
	for before := -1; len(waiting) != before; {
		before = len(waiting)
		waiting = slices.DeleteFunc(waiting, counts.passOn)
	}
	return counts
}

// passOn sets the counts of the topics that a subtopology writes, and reports whether it could.
func (counts partitionCounts) passOn(s Subtopology) bool {
	tasks := counts.tasks(s)
	if tasks == 0 {
		return false
	}
	for _, name := range s.RepartitionSinkTopics {
		if counts[name] == 0 {
			counts[name] = tasks
		}
	}
	return true
}

// tasks returns the highest partition count among a subtopology's inputs.
func (counts partitionCounts) tasks(s Subtopology) (most int32) {
	for _, name := range s.SourceTopics {
		most = max(most, counts[name])
	}
	for _, topic := range s.RepartitionSourceTopics {
		most = max(most, counts[topic.Topic])
	}
	return most
}

// copartition gives the topics of a copartition group one count. Source topics, and repartition topics
// that ask for a count, cannot change. If the group has neither, it takes its highest count.
func (counts partitionCounts) copartition(s Subtopology, g CopartitionGroup) error {
	var fixed, flexible []string
	for _, i := range g.SourceTopics {
		fixed = append(fixed, s.SourceTopics[i])
	}
	var count int32
	for _, i := range g.RepartitionSourceTopics {
		if topic := s.RepartitionSourceTopics[i]; topic.NumPartitions > 0 {
			fixed = append(fixed, topic.Topic)
		} else {
			flexible, count = append(flexible, topic.Topic), max(count, counts[topic.Topic])
		}
	}
	for _, name := range fixed {
		if count = counts[fixed[0]]; counts[name] != count {
			return fmt.Errorf("topics %s and %s are joined, but have %d and %d partitions", fixed[0], name, count, counts[name])
		}
	}
	for _, name := range flexible {
		counts[name] = count
	}
	return nil
}
