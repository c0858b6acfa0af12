package topics

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/operations"
)

// ErrInternal refuses to delete an internal topic. The caller adds how to allow that.
var ErrInternal = operations.Conflict("holds the cluster's own state")

// Delete deletes topics that have been looked up, and returns the names of those that it has deleted, even beside an error.
// It names them by their IDs, so that it cannot hit a newer topic of the same name.
func Delete(ctx context.Context, c *operations.Cluster, allowInternal bool, topics ...Found) (deleted []string, _ error) {
	request, names := kmsg.DeleteTopicsRequest{TimeoutMillis: c.BrokerWaitMillis()}, map[kadm.TopicID]string{}
	for _, topic := range topics {
		if topic.Internal && topic.Name == internaltopic.Audit {
			return nil, operations.Conflict("topic %q holds the audit trail, so no client can delete it", topic.Name)
		}
		if topic.Internal && !allowInternal {
			return nil, fmt.Errorf("topic %q %w", topic.Name, ErrInternal)
		}
		// The first field is for the versions of the request before 6, and the second for the later ones.
		target := kmsg.DeleteTopicsRequestTopic{TopicID: topic.Detail.ID}
		if topic.Detail.ID == (kadm.TopicID{}) {
			target.Topic = &topic.Name
		}
		request.TopicNames, request.Topics, names[topic.Detail.ID] = append(request.TopicNames, topic.Name), append(request.Topics, target), topic.Name
	}
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return nil, err
	}
	for _, result := range response.Topics {
		name := names[result.TopicID]
		if result.Topic != nil {
			name = *result.Topic
		}
		if refusal := operations.ResponseError(result.ErrorCode, result.ErrorMessage); refusal != nil {
			err = errors.Join(err, fmt.Errorf("cannot delete topic %q: %w", name, refusal))
		} else {
			deleted = append(deleted, name)
		}
	}
	slices.Sort(deleted)
	return deleted, err
}
