package topology

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/metadata"
)

func imageOf(partitions map[string]int32) *metadata.Image {
	var records []metadata.Record
	for name, count := range partitions {
		records = append(records, metadata.Record{Topic: &metadata.Topic{ID: metadata.TopicID{byte(len(records) + 1)}, Name: name, PartitionCount: count}})
	}
	image, _ := metadata.NewImage().Apply(1, records)
	return image
}

// foreignKeyJoin is a cycle: each table's subtopology sends requests or answers to the other's.
func foreignKeyJoin() Topology {
	joined := []CopartitionGroup{{SourceTopics: []int16{0}, RepartitionSourceTopics: []int16{0}}}
	return Topology{Subtopologies: []Subtopology{
		{
			SubtopologyID: "0", SourceTopics: []string{"left"}, RepartitionSinkTopics: []string{"requests"},
			RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "answers"}}, CopartitionGroups: joined,
		},
		{
			SubtopologyID: "1", SourceTopics: []string{"right"}, RepartitionSinkTopics: []string{"answers"},
			RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "requests"}}, CopartitionGroups: joined,
			StateChangelogTopics: []kmsg.TopicInfo{{Topic: "log", ReplicationFactor: 2}},
		},
	}}
}

func TestInternalTopicsFollowWhatTheyAreJoinedWith(t *testing.T) {
	join, topics := foreignKeyJoin(), map[string]int32{"left": 2, "right": 5}
	require.NoError(t, Check(join))
	configured := Configure(join, imageOf(topics))
	require.Equal(t, MissingInternalTopics, configured.Problem.StatusCode)
	require.Empty(t, configured.Subtopologies)
	require.Equal(t, []kmsg.TopicInfo{
		{Topic: "answers", NumPartitions: 2}, {Topic: "requests", NumPartitions: 5}, {Topic: "log", NumPartitions: 5, ReplicationFactor: 2},
	}, configured.Missing)

	for _, topic := range configured.Missing {
		topics[topic.Topic] = topic.NumPartitions
	}
	require.Equal(t, Configured{
		Subtopologies: []assignment.Subtopology{{ID: "0", Tasks: 2}, {ID: "1", Tasks: 5, Stateful: true}}, Partitions: topics,
		Inputs: map[string][]Input{"0": {{"left", 2}, {"answers", 2}}, "1": {{"right", 5}, {"requests", 5}}},
	}, Configure(join, imageOf(topics)))
}

func TestCountsPassThroughSubtopologiesInAnyOrder(t *testing.T) {
	chain := Topology{Subtopologies: []Subtopology{
		{SubtopologyID: "2", RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "c"}}},
		{SubtopologyID: "1", RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "b"}}, RepartitionSinkTopics: []string{"c"}},
		{SubtopologyID: "0", SourceTopics: []string{"a", "wide"}, RepartitionSinkTopics: []string{"b"}},
	}}
	image := imageOf(map[string]int32{"a": 2, "wide": 3})
	require.Equal(t, []kmsg.TopicInfo{{Topic: "c", NumPartitions: 3}, {Topic: "b", NumPartitions: 3}}, Configure(chain, image).Missing)
	chain.Subtopologies[1].RepartitionSourceTopics[0].NumPartitions = 7
	require.Equal(t, []kmsg.TopicInfo{{Topic: "c", NumPartitions: 7}, {Topic: "b", NumPartitions: 7}}, Configure(chain, image).Missing)
}

func TestProblemsNameTheirTopics(t *testing.T) {
	for _, each := range []struct {
		topics map[string]int32
		fixed  int32
		want   Status
	}{
		{nil, 0, NewStatus(MissingSourceTopics, "source topics do not exist: left, right")},
		{map[string]int32{"left": 2, "right": 5, "log": 4}, 0, NewStatus(IncorrectlyPartitionedTopics, "internal topic log has 4 partitions, but needs 5")},
		{map[string]int32{"left": 2, "right": 5}, 3, NewStatus(IncorrectlyPartitionedTopics, "topics left and answers are joined, but have 2 and 3 partitions")},
		{map[string]int32{"left": 1, "right": 50_000}, 0, NewStatus(IncorrectlyPartitionedTopics, "the subtopologies read 100002 partitions, and the limit is 100000")},
	} {
		join := foreignKeyJoin()
		join.Subtopologies[0].RepartitionSourceTopics[0].NumPartitions = each.fixed
		require.Equal(t, Configured{Problem: &each.want}, Configure(join, imageOf(each.topics)))
	}
	require.Equal(t, "a, b, c and 2 more", summary([]string{"e", "d", "c", "b", "a", "a"}))
}

func TestTopologiesThatCannotRunAreRefused(t *testing.T) {
	for want, change := range map[string]func(all *Topology, second *Subtopology){
		"1002 subtopologies":    func(all *Topology, _ *Subtopology) { all.Subtopologies = slices.Repeat(all.Subtopologies, 501) },
		"names topics 10006":    func(_ *Topology, s *Subtopology) { s.SourceTopics = make([]string, maxTopicUses) },
		"have the ID":           func(_ *Topology, s *Subtopology) { s.SubtopologyID = "0" },
		"has 256 bytes":         func(_ *Topology, s *Subtopology) { s.SubtopologyID = strings.Repeat("x", 256) },
		"reads no topic":        func(_ *Topology, s *Subtopology) { s.SourceTopics, s.RepartitionSourceTopics = nil, nil },
		"topic right twice":     func(_ *Topology, s *Subtopology) { s.SourceTopics = []string{"right", "right"} },
		"topic requests twice":  func(_ *Topology, s *Subtopology) { s.SourceTopics = []string{"requests"} },
		"cannot ask for 1":      func(_ *Topology, s *Subtopology) { s.StateChangelogTopics[0].NumPartitions = 1 },
		"cannot have -1":        func(_ *Topology, s *Subtopology) { s.RepartitionSourceTopics[0].NumPartitions = -1 },
		"that it does not read": func(_ *Topology, s *Subtopology) { s.SourceTopics = nil },
		"no source topic feeds": func(_ *Topology, s *Subtopology) { s.RepartitionSinkTopics = nil },
	} {
		join := foreignKeyJoin()
		change(&join, &join.Subtopologies[1])
		err := Check(join)
		require.ErrorIs(t, err, kerr.StreamsInvalidTopology, want)
		require.ErrorContains(t, err, want)
	}
	require.ErrorIs(t, Check(Topology{Subtopologies: []Subtopology{{SourceTopicRegex: []string{".*"}}}}), kerr.InvalidRequest)
}

func TestEveryPartitionThatIsReadCountsTowardsTheLimit(t *testing.T) {
	merge := Topology{Subtopologies: []Subtopology{{SourceTopics: []string{"a", "b"}}}}
	require.Nil(t, Configure(merge, imageOf(map[string]int32{"a": MaxPartitions / 2, "b": MaxPartitions / 2})).Problem)
	require.NotNil(t, Configure(merge, imageOf(map[string]int32{"a": MaxPartitions / 2, "b": MaxPartitions/2 + 1})).Problem)
}

func TestSortingKeepsOnlyTheDifferencesThatMatter(t *testing.T) {
	build := func() Topology {
		join := foreignKeyJoin()
		join.Subtopologies[1].SourceTopics = []string{"right", "merged"}
		join.Subtopologies[1].StateChangelogTopics[0].Configs = []kmsg.TopicInfoConfig{{Key: "b"}, {Key: "a"}}
		return join
	}
	original, shuffled := build(), build()
	slices.Reverse(shuffled.Subtopologies)
	second := &shuffled.Subtopologies[0]
	slices.Reverse(second.StateChangelogTopics[0].Configs)
	slices.Reverse(second.SourceTopics)
	require.NotEqual(t, Sorted(original), Sorted(shuffled), "another topic is joined")
	second.CopartitionGroups = []CopartitionGroup{{SourceTopics: []int16{1}, RepartitionSourceTopics: []int16{0}}}
	require.Equal(t, Sorted(original), Sorted(shuffled))
	require.Equal(t, build(), original)
}
