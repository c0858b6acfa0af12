// Package partitions tells the state of each partition, and the role and the size of each replica. It
// needs the right to describe a topic, and for sizes the cluster. Its conditions are those that the cluster's status counts.
package partitions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Listing is the result of List.
type Listing struct {
	// Partitions are in order of topic and number.
	Partitions []Partition
	// ByTopic has the parts of Partitions by the name of their topic.
	ByTopic map[string][]Partition
	// Brokers has the IDs of those that are registered. It is nil if the cluster does not tell.
	Brokers []int32
	// warning says why states or sizes are unknown throughout, or is nil.
	warning error
}

// WarningFor says why states or sizes are unknown in the parts of the listing that are shown, or is nil.
func (l Listing) WarningFor(shown ...[]Partition) error {
	if l.warning != nil {
		return l.warning
	}
	var down, unreported []int32
	for _, part := range shown {
		for _, p := range part {
			for _, r := range p.Replicas {
				if r.Role == Down {
					down = append(down, r.Broker)
				} else if r.Bytes == nil && r.Role != Adding {
					unreported = append(unreported, r.Broker)
				}
			}
		}
	}
	switch names := func(ids []int32) string {
		return operations.BrokerNames(slices.Compact(slices.Sorted(slices.Values(ids))))
	}; {
	case down != nil:
		return fmt.Errorf("some sizes are unknown, because replicas on %s are down", names(down))
	case unreported != nil:
		return fmt.Errorf("some sizes are unknown, because logs on %s are still being created or loaded", names(unreported))
	}
	return nil
}

var errSizesHidden = errors.New("sizes are hidden, because they need Describe on the cluster")

// List describes the partitions of the named topics, or of all if none is named. It leaves out a topic that
// does not exist or that the caller may not describe. A silent broker holds it up for two seconds.
func List(ctx context.Context, c *operations.Cluster, topics ...string) (Listing, error) {
	described, err := c.Ikada.Partitions(ctx, admin.PartitionsQuery{Topics: topics})
	warning := warningOf(described.Doubts)
	if described.SizesHidden {
		warning = errors.Join(warning, errSizesHidden)
	}
	if admin.IsUnsupported(err) {
		if described, err = fromMetadata(ctx, c, topics); err == nil {
			warning = addSizes(ctx, c, described)
		}
	}
	if err != nil {
		return Listing{}, fmt.Errorf("cannot list the partitions: %w", err)
	}
	listing := listingOf(described)
	listing.warning = warning
	return listing, nil
}

func listingOf(described admin.Partitions) Listing {
	total := 0
	for _, topic := range described.Topics {
		total += len(topic.Partitions)
	}
	all, byTopic := make([]Partition, 0, total), make(map[string][]Partition, len(described.Topics))
	for _, topic := range described.Topics {
		first := len(all)
		for i := range topic.Partitions {
			all = append(all, classify(operations.Partition{Topic: topic.Name, Index: int32(i)}, &topic.Partitions[i], described.Doubts))
		}
		byTopic[topic.Name] = all[first:len(all):len(all)]
	}
	return Listing{Partitions: all, ByTopic: byTopic, Brokers: described.Brokers}
}

func warningOf(doubts admin.Doubts) error {
	var reasons []string
	if doubts.NoController {
		reasons = append(reasons, "no controller can be reached")
	}
	if len(doubts.Silent) > 0 {
		reasons = append(reasons, operations.NotAnswering(doubts.Silent))
	}
	if reasons == nil {
		return nil
	}
	return fmt.Errorf("%s, so partitions may be worse off than was last known", strings.Join(reasons, " and "))
}
