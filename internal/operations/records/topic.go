package records

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
)

// leaderTimeout is how long a dead or frozen leader can hold up the other partitions.
const leaderTimeout = 2 * time.Second

// topic is a topic's partitions and the way to their leaders.
type topic struct {
	name string
	id   [16]byte
	// leaders has the broker of each partition, or -1.
	leaders []int32
	broker  func(id int32) kmsg.Requestor
}

// lookUp asks a broker each time, and never creates the topic.
func lookUp(ctx context.Context, c *operations.Cluster, name string) (topic, error) {
	found, err := c.Topic(ctx, name)
	if err != nil {
		return topic{}, err
	}
	t := topic{name: name, id: found.ID, leaders: make([]int32, len(found.Partitions))}
	t.broker = func(id int32) kmsg.Requestor { return c.Broker(int(id)) }
	for _, p := range found.Partitions {
		t.leaders[p.Partition] = p.Leader
	}
	return t, nil
}

func (t topic) check(partition int32) error {
	if partition < 0 || int(partition) >= len(t.leaders) {
		return operations.Invalid("topic %q has no partition %d, only 0 to %d", t.name, partition, len(t.leaders)-1)
	}
	return nil
}
