package coordinator

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/metadata"
)

// Shards holds a coordinator's shards by partition. The zero value has none.
type Shards[S any] struct {
	running sync.WaitGroup

	mu      sync.RWMutex
	closed  bool
	shards  map[int32]S
	resigns map[int32]context.CancelFunc
}

// Lead replaces a partition's shard with the one that build makes, and runs it in the
// background. The context that build is given ends when the shard resigns.
func (all *Shards[S]) Lead(partition int32, build func(leading context.Context) S, run func(S)) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.closed {
		return
	}
	if all.shards == nil {
		all.shards, all.resigns = map[int32]S{}, map[int32]context.CancelFunc{}
	}
	all.resign(partition)
	leading, resign := context.WithCancel(context.Background())
	shard := build(leading)
	all.shards[partition], all.resigns[partition] = shard, resign
	all.running.Go(func() { run(shard) })
}

// Resign gives up a partition. Requests that wait for its shard get NOT_COORDINATOR.
func (all *Shards[S]) Resign(partition int32) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.resign(partition)
}

func (all *Shards[S]) resign(partition int32) {
	if resign := all.resigns[partition]; resign != nil {
		resign()
		delete(all.resigns, partition)
		delete(all.shards, partition)
	}
}

// Close resigns from everything, for good, and waits for the shards to end.
func (all *Shards[S]) Close() {
	all.mu.Lock()
	all.closed = true
	for partition := range all.resigns {
		all.resign(partition)
	}
	all.mu.Unlock()
	all.running.Wait()
}

// All lists the shards.
func (all *Shards[S]) All() []S {
	all.mu.RLock()
	defer all.mu.RUnlock()
	return slices.Collect(maps.Values(all.shards))
}

// At is a partition's shard, or NOT_COORDINATOR.
func (all *Shards[S]) At(partition int32) (S, error) {
	all.mu.RLock()
	defer all.mu.RUnlock()
	shard, ok := all.shards[partition]
	if !ok {
		return shard, kerr.NotCoordinator
	}
	return shard, nil
}

// For is the shard of a group or transactional ID, or NOT_COORDINATOR. The topic may be nil.
func (all *Shards[S]) For(topic *metadata.Topic, id string) (S, error) {
	if topic == nil {
		return all.At(-1)
	}
	return all.At(PartitionFor(id, topic.PartitionCount))
}

// Locate finds the partition that coordinates an ID, or nil while its topic does not exist.
func Locate(image *metadata.Image, topicName, id string) *metadata.Partition {
	topic := image.TopicNamed(topicName)
	if topic == nil {
		return nil
	}
	return image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: PartitionFor(id, topic.PartitionCount)})
}

// PartitionFor places a group or transactional ID as Kafka does, by its Java hash.
func PartitionFor(id string, partitions int32) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(id)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % partitions
}
