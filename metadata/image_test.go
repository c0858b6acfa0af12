package metadata_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/metadata"
)

func topicRecords(id byte, name string, assignment ...[]int32) []metadata.Record {
	topic := &metadata.Topic{ID: metadata.TopicID{id}, Name: name, PartitionCount: int32(len(assignment))}
	records := []metadata.Record{
		{Topic: topic},
		{Config: &metadata.Config{Resource: metadata.Resource{Kind: metadata.TopicResource, Name: name}, Values: map[string]string{"a": "b"}}},
	}
	for index, replicas := range assignment {
		key := metadata.TopicIDPartition{Topic: topic.ID, Partition: int32(index)}
		records = append(records, metadata.Record{Partition: &metadata.Partition{Key: key, Replicas: replicas, ISR: replicas}})
	}
	return records
}

func deletion(id byte, pending ...int32) []metadata.Record {
	return []metadata.Record{{DeletedTopic: &metadata.DeletedTopic{ID: metadata.TopicID{id}, Pending: pending}}}
}

func TestApplyLeavesTheOldImageAloneAndNamesWhatChanged(t *testing.T) {
	first, _ := metadata.NewImage().Apply(1, topicRecords(1, "a.b", []int32{1, 2}))
	second, delta := first.Apply(2, append(topicRecords(2, "c", []int32{2}), metadata.Record{Broker: &metadata.Broker{ID: 2}}))

	require.EqualValues(t, 1, first.Version())
	require.Nil(t, first.TopicNamed("c"))
	require.Equal(t, metadata.Load{Replicas: 1, InSync: 1}, first.Load(2))
	require.Equal(t, metadata.Load{Replicas: 2, Preferred: 1, InSync: 2}, second.Load(2))
	require.Equal(t, "a.b", second.CollidingTopic("a_b").Name)
	require.Equal(t, metadata.Delta{
		Brokers:    map[int32]struct{}{2: {}},
		Topics:     map[metadata.TopicID]struct{}{{2}: {}},
		Partitions: map[metadata.TopicIDPartition]struct{}{{Topic: metadata.TopicID{2}}: {}},
		Configs:    map[metadata.Resource]struct{}{{Kind: metadata.TopicResource, Name: "c"}: {}},
	}, delta)
}

func TestConfirmingADeletionSparesTheTopicThatReusedItsName(t *testing.T) {
	resource := metadata.Resource{Kind: metadata.TopicResource, Name: "t"}
	image, _ := metadata.NewImage().Apply(1, topicRecords(1, "t", []int32{1}, []int32{2}))
	image, delta := image.Apply(2, deletion(1, 1, 2))
	require.Len(t, delta.Partitions, 2)
	require.Nil(t, image.TopicNamed("t"))
	require.Nil(t, image.Overrides(resource))
	require.NotNil(t, image.DeletedTopic(metadata.TopicID{1}))

	image, _ = image.Apply(3, slices.Concat(topicRecords(2, "t", []int32{1}), deletion(1)))
	require.Nil(t, image.DeletedTopic(metadata.TopicID{1}))
	require.Equal(t, metadata.TopicID{2}, image.TopicNamed("t").ID)
	require.NotNil(t, image.Overrides(resource))
}

func TestMergeDoesNotShareItsArgument(t *testing.T) {
	var merged metadata.Delta
	other := metadata.Delta{All: true, Brokers: map[int32]struct{}{1: {}}}
	merged.Merge(other)
	merged.Merge(metadata.Delta{Brokers: map[int32]struct{}{2: {}}})
	require.True(t, merged.All)
	require.Len(t, merged.Brokers, 2)
	require.Len(t, other.Brokers, 1)
}

func TestAnEmptyRecordPanics(t *testing.T) {
	require.Panics(t, func() { metadata.NewImage().Apply(1, []metadata.Record{{}}) })
}

func TestRecordsRebuildAnyImageWithItsIndexes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		image := metadata.NewImage()
		assignments := rapid.SliceOfN(rapid.SliceOfNDistinct(rapid.Int32Range(1, 4), 1, 3, rapid.ID), 1, 3)
		for _, id := range rapid.SliceOf(rapid.ByteRange(1, 5)).Draw(t, "topics") {
			records := topicRecords(id, string('a'+rune(id)), assignments.Draw(t, "assignment")...)
			switch {
			case rapid.Bool().Draw(t, "delete"):
				records = deletion(id, 1)
			case image.DeletedTopic(metadata.TopicID{id}) != nil: // an ID never returns while it is being deleted
				records = deletion(id)
			}
			image, _ = image.Apply(1, records)
		}
		rebuilt, _ := metadata.NewImage().Apply(1, slices.Collect(image.Records()))
		loads := map[int32]metadata.Load{}
		for partition := range image.Partitions() {
			for position, id := range partition.Replicas {
				loads[id] = metadata.Load{Replicas: loads[id].Replicas + 1, InSync: loads[id].InSync + 1, Preferred: loads[id].Preferred + 1 - min(position, 1)}
			}
		}
		require.Equal(t, slices.Collect(image.Records()), slices.Collect(rebuilt.Records()))
		for id := range int32(5) {
			require.Equal(t, loads[id], image.Load(id))
			require.Equal(t, loads[id], rebuilt.Load(id))
		}
	})
}
