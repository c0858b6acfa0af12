package coordinator

import (
	"math"
	"unicode/utf16"

	"github.com/ikada-io/ikada/metadata"
)

// Locate returns the partition of an internal topic that holds a key's state. It returns nil if the
// topic has not been created yet.
func Locate(image *metadata.Image, topicName, key string) *metadata.Partition {
	topic := image.TopicNamed(topicName)
	if topic == nil {
		return nil
	}
	return image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: partitionFor(key, topic.PartitionCount)})
}

// partitionFor maps a group ID or transactional ID to a partition. Like Kafka, it uses the absolute
// value of Java's String.hashCode.
func partitionFor(key string, partitions int32) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % partitions
}
