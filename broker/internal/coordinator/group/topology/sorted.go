package topology

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Sorted returns a copy of a topology, which has passed Check, with every list in order. Clients build the
// lists from hash tables, so two instances of one application may send them in different orders.
func Sorted(t Topology) Topology {
	sorted := Topology{Epoch: t.Epoch}
	for _, s := range t.Subtopologies {
		sorted.Subtopologies = append(sorted.Subtopologies, sortedSubtopology(s))
	}
	slices.SortFunc(sorted.Subtopologies, func(a, b Subtopology) int { return cmp.Compare(a.SubtopologyID, b.SubtopologyID) })
	return sorted
}

func sortedSubtopology(s Subtopology) Subtopology {
	sorted := Subtopology{
		SubtopologyID:           s.SubtopologyID,
		SourceTopics:            slices.Sorted(slices.Values(s.SourceTopics)),
		RepartitionSinkTopics:   slices.Sorted(slices.Values(s.RepartitionSinkTopics)),
		StateChangelogTopics:    sortedTopics(s.StateChangelogTopics),
		RepartitionSourceTopics: sortedTopics(s.RepartitionSourceTopics),
	}
	before, after := names(s.RepartitionSourceTopics), names(sorted.RepartitionSourceTopics)
	for _, g := range s.CopartitionGroups {
		sorted.CopartitionGroups = append(sorted.CopartitionGroups, CopartitionGroup{
			SourceTopics:            renumbered(g.SourceTopics, s.SourceTopics, sorted.SourceTopics),
			RepartitionSourceTopics: renumbered(g.RepartitionSourceTopics, before, after),
		})
	}
	slices.SortFunc(sorted.CopartitionGroups, func(a, b CopartitionGroup) int {
		return cmp.Or(slices.Compare(a.SourceTopics, b.SourceTopics), slices.Compare(a.RepartitionSourceTopics, b.RepartitionSourceTopics))
	})
	return sorted
}

func sortedTopics(topics []kmsg.TopicInfo) []kmsg.TopicInfo {
	topics = slices.SortedFunc(slices.Values(topics), func(a, b kmsg.TopicInfo) int { return cmp.Compare(a.Topic, b.Topic) })
	for i, topic := range topics {
		topics[i].Configs = slices.SortedStableFunc(slices.Values(topic.Configs), func(a, b kmsg.TopicInfoConfig) int { return cmp.Compare(a.Key, b.Key) })
	}
	return topics
}

// renumbered turns indexes into a list of topics into indexes into the sorted list.
func renumbered(indexes []int16, topics, sorted []string) (result []int16) {
	for _, i := range indexes {
		position, _ := slices.BinarySearch(sorted, topics[i])
		result = append(result, int16(position))
	}
	slices.Sort(result)
	return result
}
