package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/operations"
)

// Commit stores the new offsets of a plan that has just been made.
func (p Plan) Commit(ctx context.Context, c *operations.Cluster) error {
	var all kadm.Offsets
	for _, change := range p.Partitions {
		all.Add(kadm.Offset{Topic: change.Topic, Partition: change.Partition, At: change.NewOffset, LeaderEpoch: -1, Metadata: change.Metadata})
	}
	err := allOrNone(ctx, c, p.topics(), func(c *operations.Cluster, topics []string) error {
		offsets := kadm.Offsets{}
		for _, topic := range topics {
			offsets[topic] = all[topic]
		}
		if p.Share {
			responses, err := c.Admin.AlterShareGroupOffsets(ctx, p.Name, offsets)
			return cmp.Or(err, responses.Error())
		}
		return commit(ctx, c, p.Name, offsets)
	})
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.NonEmptyGroup) {
		return operations.Conflict("group %q has just become active; stop its consumers before you move its offsets", p.Name)
	} else if err != nil {
		return fmt.Errorf("cannot move the offsets of group %q: %w", p.Name, err)
	}
	return nil
}

// commit sends the request itself. The one of Admin first looks up the topics' IDs, after which the client would ask any
// broker for the coordinator.
func commit(ctx context.Context, c *operations.Cluster, name string, offsets kadm.Offsets) error {
	topics, err := c.TopicDetails(ctx, slices.Collect(maps.Keys(offsets))...)
	if err = cmp.Or(err, topics.Error()); err != nil {
		return err
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = name
	for _, topic := range topics.Sorted() {
		committed := kmsg.OffsetCommitRequestTopic{Topic: topic.Topic, TopicID: topic.ID}
		for _, index := range slices.Sorted(maps.Keys(offsets[topic.Topic])) {
			p, offset := kmsg.NewOffsetCommitRequestTopicPartition(), offsets[topic.Topic][index]
			p.Partition, p.Offset, p.Metadata = index, offset.At, &offset.Metadata
			committed.Partitions = append(committed.Partitions, p)
		}
		request.Topics = append(request.Topics, committed)
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}

// CheckRights returns the error with which a broker would refuse some of a plan's topics.
func (p Plan) CheckRights(ctx context.Context, c *operations.Cluster) error {
	denied, err := unreadable(ctx, c, p.topics())
	if err == nil && denied != "" {
		err = kafkaerr.New(kerr.TopicAuthorizationFailed, "you may not commit offsets for topic %q: that needs Read on the topic", denied)
	}
	return err
}

// unreadable returns a topic that the caller may not read, or "". A change of offsets needs that right, and a broker
// changes those of the other topics even if it refuses one.
func unreadable(ctx context.Context, c *operations.Cluster, topics []string) (string, error) {
	request := kmsg.MetadataRequest{IncludeTopicAuthorizedOperations: true}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return "", fmt.Errorf("cannot find out which topics you may read: %w", err)
	}
	for _, topic := range response.Topics {
		// A broker that does not tell gives a negative number.
		if rights := topic.AuthorizedOperations; rights >= 0 && rights&(1<<kmsg.ACLOperationRead) == 0 {
			return *topic.Topic, nil
		}
	}
	return "", nil
}

// allOrNone sends a change for some topics. If the caller may not read one of several, it first sends the change for
// that one alone, so that the broker refuses it, and records the refusal, before anything has changed.
func allOrNone(ctx context.Context, c *operations.Cluster, topics []string, change func(*operations.Cluster, []string) error) (err error) {
	send := func(topics []string) error {
		return c.Routed(func(c *operations.Cluster) error { return change(c, topics) })
	}
	var denied string
	if len(topics) > 1 {
		denied, err = unreadable(ctx, c, topics)
	}
	if denied != "" {
		if err = send([]string{denied}); err != nil {
			err = fmt.Errorf("topic %q: %w", denied, err)
		}
	}
	if err != nil {
		return err
	}
	return whileCoordinatorMoves(ctx, func() error { return send(topics) })
}
