package operations

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Partition names one partition. Its field names are promises to scripts.
type Partition struct {
	Topic string `json:"topic"`
	Index int32  `json:"partition"`
}

func (p Partition) String() string { return fmt.Sprintf("partition %d of %q", p.Index, p.Topic) }

// Compare orders by topic, then by number.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(strings.Compare(p.Topic, other.Topic), cmp.Compare(p.Index, other.Index))
}

// Layout is the leader and the replicas of each partition.
type Layout map[Partition]kmsg.MetadataResponseTopicPartition

// Layout covers every topic. It asks a broker each time, where Admin may answer from a cache.
func (c *Cluster) Layout(ctx context.Context) (Layout, error) {
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return nil, fmt.Errorf("cannot list the partitions: %w", err)
	}
	layout := Layout{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			layout[Partition{*topic.Topic, p.Partition}] = p
		}
	}
	return layout, nil
}

// PartitionSet returns the given partitions of a topic, or all of them if none is given. It fails unless each exists.
func (c *Cluster) PartitionSet(ctx context.Context, name string, partitions ...int32) (kadm.TopicsSet, error) {
	topic, err := c.Topic(ctx, name)
	if err != nil {
		return nil, err
	}
	partitions, err = Partitions(topic, partitions)
	chosen := kadm.TopicsSet{}
	chosen.Add(topic.Topic, partitions...)
	return chosen, err
}
