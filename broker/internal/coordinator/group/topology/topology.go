// Package topology checks the topology of a Kafka Streams application (KIP-1071), and works out its
// tasks and internal topics from the topics that exist. Its functions are pure.
//
// A topology is a list of subtopologies. Each reads source topics, which belong to the user, and
// repartition topics, which other subtopologies write. It backs up its state in changelog topics.
// Repartition and changelog topics are internal: the broker chooses their partition counts and creates
// them.
package topology

import (
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

type (
	// Topology is what a member sends when it joins.
	Topology = kmsg.StreamsGroupHeartbeatRequestTopology
	// Subtopology is a part of a Topology that runs as one task for each partition.
	Subtopology = kmsg.StreamsGroupHeartbeatRequestTopologySubtopology
	// CopartitionGroup lists inputs of a Subtopology that are joined, and so need the same partition count.
	CopartitionGroup = kmsg.StreamsGroupHeartbeatRequestTopologySubtopologyCopartitionGroup
)

const (
	// MaxIDBytes limits the ID of a subtopology.
	MaxIDBytes = 255
	// MaxPartitions limits the partitions that the subtopologies read together, and so their tasks too.
	MaxPartitions = 100_000

	maxSubtopologies = 1000
	// maxTopicUses limits the topics that the subtopologies name, counting each mention.
	maxTopicUses = 10_000
)

// Topics lists every topic that a topology names, some of them more than once.
func Topics(t Topology) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, s := range t.Subtopologies {
			for _, name := range slices.Concat(Inputs(s), s.RepartitionSinkTopics, names(s.StateChangelogTopics)) {
				if !yield(name) {
					return
				}
			}
		}
	}
}

// Inputs returns the topics that a subtopology reads.
func Inputs(s Subtopology) []string {
	return slices.Concat(s.SourceTopics, names(s.RepartitionSourceTopics))
}

func names(topics []kmsg.TopicInfo) (all []string) {
	for _, topic := range topics {
		all = append(all, topic.Topic)
	}
	return all
}

func invalid(format string, args ...any) error {
	return kafkaerr.New(kerr.StreamsInvalidTopology, format, args...)
}

// Check returns an error if a topology cannot run, whatever topics exist.
func Check(t Topology) error {
	if t.Epoch < 0 {
		return kafkaerr.New(kerr.StreamsInvalidTopologyEpoch, "the topology's epoch is %d, and it cannot be negative", t.Epoch)
	}
	if len(t.Subtopologies) > maxSubtopologies {
		return invalid("the topology has %d subtopologies, and the limit is %d", len(t.Subtopologies), maxSubtopologies)
	}
	if uses := len(slices.Collect(Topics(t))); uses > maxTopicUses {
		return invalid("the topology names topics %d times, and the limit is %d", uses, maxTopicUses)
	}
	seen := map[string]bool{}
	for _, s := range t.Subtopologies {
		if err := checkSubtopology(s); err != nil {
			return err
		}
		if seen[s.SubtopologyID] {
			return invalid("two subtopologies have the ID %q", s.SubtopologyID)
		}
		seen[s.SubtopologyID] = true
	}
	counts := newPartitionCounts(t, func(string) int32 { return 1 })
	for _, s := range t.Subtopologies {
		for _, name := range slices.Concat(names(s.RepartitionSourceTopics), s.RepartitionSinkTopics) {
			if counts[name] == 0 {
				return invalid("repartition topic %s has no partition count, and no source topic feeds it", name)
			}
		}
	}
	return nil
}

func checkSubtopology(s Subtopology) error {
	switch {
	case len(s.SourceTopicRegex) > 0:
		return kafkaerr.New(kerr.InvalidRequest, "a Streams group cannot read topics by a regular expression: use group.protocol=classic")
	case len(s.SubtopologyID) > MaxIDBytes:
		return invalid("a subtopology's ID has %d bytes, and the limit is %d", len(s.SubtopologyID), MaxIDBytes)
	case len(s.StateChangelogTopics) > 0 && len(Inputs(s)) == 0:
		return invalid("subtopology %q has state, but reads no topic", s.SubtopologyID)
	}
	read := map[string]bool{}
	for _, name := range Inputs(s) {
		if read[name] {
			return invalid("subtopology %q reads topic %s twice", s.SubtopologyID, name)
		}
		read[name] = true
	}
	for _, topic := range s.StateChangelogTopics {
		if topic.NumPartitions != 0 {
			return invalid("changelog topic %s gets a partition for each task, so it cannot ask for %d", topic.Topic, topic.NumPartitions)
		}
	}
	for _, topic := range s.RepartitionSourceTopics {
		if topic.NumPartitions < 0 {
			return invalid("repartition topic %s cannot have %d partitions", topic.Topic, topic.NumPartitions)
		}
	}
	for _, g := range s.CopartitionGroups {
		if outside(g.SourceTopics, len(s.SourceTopics)) || outside(g.RepartitionSourceTopics, len(s.RepartitionSourceTopics)) || len(g.SourceTopicRegex) > 0 {
			return invalid("a copartition group of subtopology %q refers to a topic that it does not read", s.SubtopologyID)
		}
	}
	return nil
}

func outside(indexes []int16, length int) bool {
	return slices.ContainsFunc(indexes, func(i int16) bool { return i < 0 || int(i) >= length })
}
