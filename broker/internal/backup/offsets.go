package backup

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// messageBytes is the size at which no more groups or settings are added to a message.
const messageBytes = 4 << 20

// sizeOf estimates a group's size in a message.
func sizeOf(g group.SavedGroup) int {
	size := len(g.ID)
	for _, o := range g.Offsets {
		size += 40 + len(o.Metadata)
	}
	return size
}

// saveShards answers for as many of the partitions as fit in a message.
func (s *Service) saveShards(ctx context.Context, known []group.ShardVersion) (shards []group.SavedShard) {
	size := 0
	s.Groups.SaveShards(ctx, known, func(shard group.SavedShard) bool {
		shards = append(shards, shard)
		for _, g := range shard.Groups {
			size += sizeOf(g)
		}
		return size < messageBytes
	})
	return shards
}

// collectedShard is the writer's copy of the groups of one partition of __consumer_offsets.
type collectedShard struct {
	group.SavedShard
	// at is a time before which no commit is missing.
	at time.Time
}

// collectOffsets brings the writer's shards up to date, and returns the partitions that it could not.
func (w *writer) collectOffsets(ctx context.Context) (missing []int32) {
	began, image := time.Now(), w.Cluster.Image()
	topic := image.TopicNamed(internaltopic.Offsets)
	if topic == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, min(max(w.period, callTimeout), electionPatience))
	defer cancel()
	wanted := map[int32][]group.ShardVersion{}
	for p := range image.PartitionsOf(topic.ID) {
		version := group.ShardVersion{Partition: p.Key.Partition, End: -1}
		if known, ok := w.shards[p.Key.Partition]; ok {
			version = known.Version
		}
		wanted[p.Leader] = append(wanted[p.Leader], version)
	}
	delete(wanted, metadata.NoBroker)
	collected := map[int32]bool{}
	for len(wanted) > 0 {
		for _, a := range w.askEach(ctx, slices.Sorted(maps.Keys(wanted)), func(id int32) PeerRequest { return PeerRequest{Shards: wanted[id]} }) {
			before := len(wanted[a.broker])
			for _, shard := range a.Shards {
				// A coordinator that has been replaced without knowing may lack commits.
				p := image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: shard.Version.Partition})
				if p != nil && shard.Version.LeaderEpoch >= p.LeaderEpoch {
					w.keepShard(shard, began)
					collected[p.Key.Partition] = true
				}
			}
			wanted[a.broker] = slices.DeleteFunc(wanted[a.broker], func(v group.ShardVersion) bool { return collected[v.Partition] })
			if left := len(wanted[a.broker]); left == 0 || left == before {
				delete(wanted, a.broker)
			}
		}
	}
	for partition := range topic.PartitionCount {
		if !collected[partition] {
			missing = append(missing, partition)
		}
	}
	return missing
}

func (w *writer) keepShard(shard group.SavedShard, at time.Time) {
	if known, ok := w.shards[shard.Version.Partition]; ok && known.Version == shard.Version {
		shard = known.SavedShard
	} else {
		w.mayDiffer = true
	}
	w.shards[shard.Version.Partition] = collectedShard{shard, at}
}

// groupsByShard returns the collected groups, and the previous snapshot's for a shard that has not answered in this term.
func (w *writer) groupsByShard(previous *content) map[int32][]group.SavedGroup {
	shards := map[int32][]group.SavedGroup{}
	maps.Copy(shards, previous.Shards)
	for partition, shard := range w.shards {
		shards[partition] = shard.Groups
	}
	return shards
}
