package records

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/operations"
)

// leaderTimeout is how long a dead or frozen leader can hold up the other partitions.
const leaderTimeout = 2 * time.Second

var errNoLeader = kafkaerr.New(kerr.LeaderNotAvailable, "there is no leader")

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
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &name}}, false
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return topic{}, err
	}
	if len(response.Topics) != 1 {
		return topic{}, c.Missing(ctx, operations.Topics, name)
	}
	found := response.Topics[0]
	switch err := kerr.ErrorForCode(found.ErrorCode); {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.InvalidTopicException):
		return topic{}, c.Missing(ctx, operations.Topics, name)
	case err != nil:
		return topic{}, fmt.Errorf("topic %q: %w", name, err)
	}
	t := topic{name: name, id: found.TopicID, leaders: make([]int32, len(found.Partitions))}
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

// silent is the error for a leader that a request did not get through to.
func silent(leader int32) error {
	return kafkaerr.New(kerr.NetworkException, "the leader, broker %d, does not answer", leader)
}
