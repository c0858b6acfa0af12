package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/metadata"
)

// Status tells a member why its group does not run as usual.
type Status = kmsg.StreamsGroupHeartbeatResponseStatus

// The codes of a Status.
const (
	StaleTopology                int8 = 0
	MissingSourceTopics          int8 = 1
	IncorrectlyPartitionedTopics int8 = 2
	MissingInternalTopics        int8 = 3
	ShutdownApplication          int8 = 4
	AssignmentDelayed            int8 = 5
	MissingClientTags            int8 = 6
)

// NewStatus returns a status with a formatted detail.
func NewStatus(code int8, format string, args ...any) Status {
	return Status{StatusCode: code, StatusDetail: fmt.Sprintf(format, args...)}
}

// Configured is a topology applied to the topics that exist.
type Configured struct {
	// Problem says why the topology cannot run yet. It is nil if it can.
	Problem *Status
	// Subtopologies has the tasks to assign. It is empty if there is a problem.
	Subtopologies []assignment.Subtopology
	// Missing has the internal topics that must be created, with their partition counts.
	Missing []kmsg.TopicInfo
	// Partitions has the partition count of every topic. It is nil if there is a problem.
	Partitions map[string]int32
	// Inputs has, by subtopology ID, the topics that each reads, those with the most partitions first. It is
	// nil if there is a problem.
	Inputs map[string][]Input
}

// Input is a topic that a subtopology reads.
type Input struct {
	Topic      string
	Partitions int32
}

// Configure applies a topology, which has passed Check, to the topics of an image.
func Configure(t Topology, image *metadata.Image) Configured {
	var absent []string
	counts := newPartitionCounts(t, func(name string) int32 {
		if topic := image.TopicNamed(name); topic != nil {
			return topic.PartitionCount
		}
		absent = append(absent, name)
		return 0
	})
	if len(absent) > 0 {
		return Configured{Problem: new(NewStatus(MissingSourceTopics, "source topics do not exist: %s", summary(absent)))}
	}
	subtopologies, err := counts.complete(t)
	var missing []kmsg.TopicInfo
	if err == nil {
		missing, err = counts.missingTopics(t, image)
	}
	switch {
	case err != nil:
		return Configured{Problem: new(NewStatus(IncorrectlyPartitionedTopics, "%v", err))}
	case len(missing) > 0:
		return Configured{Problem: new(NewStatus(MissingInternalTopics, "internal topics do not exist: %s", summary(names(missing)))), Missing: missing}
	}
	return Configured{Subtopologies: subtopologies, Partitions: counts, Inputs: counts.inputs(t)}
}

func (counts partitionCounts) inputs(t Topology) map[string][]Input {
	bySubtopology := map[string][]Input{}
	for _, s := range t.Subtopologies {
		var inputs []Input
		for _, name := range Inputs(s) {
			inputs = append(inputs, Input{name, counts[name]})
		}
		slices.SortStableFunc(inputs, func(a, b Input) int { return cmp.Compare(b.Partitions, a.Partitions) })
		bySubtopology[s.SubtopologyID] = inputs
	}
	return bySubtopology
}

// complete applies the copartition groups, adds the changelog topics, and returns the tasks.
func (counts partitionCounts) complete(t Topology) (subtopologies []assignment.Subtopology, err error) {
	for _, s := range t.Subtopologies {
		for _, g := range s.CopartitionGroups {
			if err := counts.copartition(s, g); err != nil {
				return nil, err
			}
		}
	}
	var total int64
	for _, s := range t.Subtopologies {
		for _, name := range Inputs(s) {
			total += int64(counts[name])
		}
		subtopologies = append(subtopologies, assignment.Subtopology{ID: s.SubtopologyID, Tasks: counts.tasks(s), Stateful: len(s.StateChangelogTopics) > 0})
	}
	if total > MaxPartitions {
		return nil, fmt.Errorf("the subtopologies read %d partitions, and the limit is %d", total, MaxPartitions)
	}
	for i, s := range t.Subtopologies {
		for _, topic := range s.StateChangelogTopics {
			counts[topic.Topic] = max(counts[topic.Topic], subtopologies[i].Tasks)
		}
	}
	return subtopologies, nil
}

// missingTopics returns the internal topics that do not exist. It fails if one exists with another
// partition count, because its keys are then in the wrong partitions.
func (counts partitionCounts) missingTopics(t Topology, image *metadata.Image) (missing []kmsg.TopicInfo, err error) {
	seen := map[string]bool{}
	for _, s := range t.Subtopologies {
		for _, wanted := range slices.Concat(s.RepartitionSourceTopics, s.StateChangelogTopics) {
			wanted.NumPartitions = counts[wanted.Topic]
			switch topic := image.TopicNamed(wanted.Topic); {
			case topic == nil && !seen[wanted.Topic]:
				missing, seen[wanted.Topic] = append(missing, wanted), true
			case topic != nil && topic.PartitionCount != wanted.NumPartitions:
				return nil, fmt.Errorf("internal topic %s has %d partitions, but needs %d", topic.Name, topic.PartitionCount, wanted.NumPartitions)
			}
		}
	}
	return missing, nil
}

// summary lists the first few of the distinct texts for a status, and counts the others.
func summary(texts []string) string {
	const shown = 3
	texts = slices.Compact(slices.Sorted(slices.Values(texts)))
	if len(texts) <= shown {
		return strings.Join(texts, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(texts[:shown], ", "), len(texts)-shown)
}
