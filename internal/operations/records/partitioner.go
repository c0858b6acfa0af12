package records

import (
	"github.com/twmb/franz-go/pkg/kgo"
)

// AnyPartition is the partition of a record that is placed by its key.
const AnyPartition = -1

// partitioner sends a record to its own partition if it has one, and otherwise where Kafka's
// Java client would send it.
type partitioner struct{}

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

type topicPartitioner struct{ byKey kgo.TopicPartitioner }

func (p topicPartitioner) RequiresConsistency(record *kgo.Record) bool {
	return record.Partition != AnyPartition || p.byKey.RequiresConsistency(record)
}

func (p topicPartitioner) Partition(record *kgo.Record, partitions int) int {
	if record.Partition != AnyPartition {
		return int(record.Partition)
	}
	return p.byKey.Partition(record, partitions)
}

func (p topicPartitioner) OnNewBatch() { p.byKey.(kgo.TopicPartitionerOnNewBatch).OnNewBatch() }
