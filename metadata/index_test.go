package metadata_test

import (
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/metadata"
)

func drawPartition(t *rapid.T, key metadata.TopicIDPartition) *metadata.Partition {
	replicas := rapid.SliceOfNDistinct(rapid.Int32Range(1, 4), 1, 4, rapid.ID).Draw(t, "replicas")
	p := &metadata.Partition{Key: key, Replicas: replicas, ISR: replicas[rapid.IntRange(0, len(replicas)).Draw(t, "lagging"):], Leader: metadata.NoBroker}
	if len(p.ISR) > 0 {
		p.Leader = rapid.SampledFrom(p.ISR).Draw(t, "leader")
	}
	switch rapid.IntRange(0, 5).Draw(t, "state") {
	case 0:
		p.Reassignment = &metadata.Reassignment{Original: replicas}
	case 1:
		p.ImpairedReplicas = []metadata.ImpairedReplica{{Broker: replicas[0]}}
	case 2:
		p.TargetReplicationFactor = 3
	}
	return p
}

func requireIndexed(t *rapid.T, image *metadata.Image) {
	same := func(indexed iter.Seq[*metadata.Partition], holds func(*metadata.Partition) bool) int {
		want := slices.DeleteFunc(slices.Collect(image.Partitions()), func(p *metadata.Partition) bool { return !holds(p) })
		require.True(t, slices.Equal(want, slices.Collect(indexed)))
		return len(want)
	}
	for id := range int32(5) {
		load := image.Load(id)
		require.Equal(t, load.Replicas, same(image.PartitionsOn(id), func(p *metadata.Partition) bool { return slices.Contains(p.Replicas, id) }))
		require.Equal(t, load.InSync, same(image.PartitionsInSyncOn(id), func(p *metadata.Partition) bool { return slices.Contains(p.ISR, id) }))
		same(image.PartitionsLedByOthers(id), func(p *metadata.Partition) bool { return p.Replicas[0] == id && p.IsLedByOther() })
	}
	same(image.LeaderlessPartitions(), func(p *metadata.Partition) bool { return p.Leader == metadata.NoBroker })
	same(image.ReassigningPartitions(), func(p *metadata.Partition) bool { return p.Reassignment != nil })
	same(image.ImpairedPartitions(), func(p *metadata.Partition) bool { return len(p.ImpairedReplicas) > 0 })
	same(image.PartitionsWithTargetFactor(), func(p *metadata.Partition) bool { return p.TargetReplicationFactor > 0 })
}

func TestEachIndexListsWhatAFullScanFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		images := []*metadata.Image{metadata.NewImage()}
		for range rapid.IntRange(1, 25).Draw(t, "changes") {
			image, id := images[len(images)-1], rapid.ByteRange(1, 3).Draw(t, "topic")
			var records []metadata.Record
			switch topic := image.Topic(metadata.TopicID{id}); {
			case topic == nil:
				count := rapid.SampledFrom([]int{1, 63, 64, 65, 130}).Draw(t, "partitions")
				records = topicRecords(id, string('a'+rune(id)), slices.Repeat([][]int32{{1, 2}}, count)...)
			case rapid.IntRange(0, 9).Draw(t, "delete") == 0:
				records = deletion(id)
			default:
				for _, index := range rapid.SliceOfN(rapid.Int32Range(0, topic.PartitionCount-1), 1, 5).Draw(t, "changed") {
					records = append(records, metadata.Record{Partition: drawPartition(t, metadata.TopicIDPartition{Topic: topic.ID, Partition: index})})
				}
			}
			next, _ := image.Apply(image.Version()+1, records)
			images = append(images, next)
		}
		rebuilt, _ := metadata.NewImage().Apply(1, slices.Collect(images[len(images)-1].Records()))
		for _, image := range append(images, rebuilt) { // Later changes have left the earlier images alone.
			requireIndexed(t, image)
		}
	})
}

func TestOnlyReplicasFromBeforeAReassignmentAreCatchingUp(t *testing.T) {
	records := topicRecords(1, "t", []int32{1, 2, 4, 3})
	p := records[2].Partition
	p.Leader, p.ISR, p.Reassignment = 1, []int32{1}, &metadata.Reassignment{Original: []int32{1, 2, 3}, Adding: []int32{4}, Removing: []int32{3}}
	image, _ := metadata.NewImage().Apply(1, records)
	for broker, want := range map[int32]int{1: 0, 2: 1, 3: 1, 4: 0} {
		require.Equal(t, want, image.Load(broker).CatchingUp, "broker %d", broker)
	}
}
