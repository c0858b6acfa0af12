package decide

import (
	"slices"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// TopicPartitions names partitions of one topic, in about a byte each.
type TopicPartitions struct {
	Topic metadata.TopicID `cbor:"1,keyasint"`
	// Steps holds, in rising order, each partition number less the one before it.
	Steps []int32 `cbor:"2,keyasint"`
}

// ForLevel returns the registration as it is sent at a cluster level. Once every partition is synced
// by default, FlushedAll names them all, and so is sent by topic.
func (r Registration) ForLevel(level int32) Registration {
	if level < version.LevelLogDirs {
		r.MaybeSuperseded = nil
	}
	if level < version.LevelSyncByDefault {
		return r
	}
	var last metadata.TopicIDPartition
	for i, key := range slices.SortedFunc(slices.Values(r.FlushedAll), metadata.TopicIDPartition.Compare) {
		if i == 0 || key.Topic != last.Topic {
			r.FlushedAllByTopic, last.Partition = append(r.FlushedAllByTopic, TopicPartitions{Topic: key.Topic}), 0
		}
		topic := &r.FlushedAllByTopic[len(r.FlushedAllByTopic)-1]
		topic.Steps, last = append(topic.Steps, key.Partition-last.Partition), key
	}
	r.FlushedAll = nil
	return r
}

// flushedAll returns the partitions that the registration names in either form.
func (r Registration) flushedAll() map[metadata.TopicIDPartition]bool {
	set := keySet(r.FlushedAll)
	for _, topic := range r.FlushedAllByTopic {
		key := metadata.TopicIDPartition{Topic: topic.Topic}
		for _, step := range topic.Steps {
			key.Partition += step
			set[key] = true
		}
	}
	return set
}
