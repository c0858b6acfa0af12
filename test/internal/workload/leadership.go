package workload

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/internal/history"
)

// leadership is what one broker knows of a partition.
type leadership struct {
	partition     history.Partition
	topicID       [16]byte
	leader, epoch int32
}

func askLeadership(ctx context.Context, broker kmsg.Requestor, t kmsg.MetadataRequestTopic, index int32) (leadership, error) {
	response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{t}}).RequestWith(ctx, broker)
	if err != nil {
		return leadership{}, err
	}
	answer := response.Topics[0]
	for _, p := range answer.Partitions {
		if p.Partition == index && p.Leader >= 0 {
			return leadership{history.Partition{Topic: *answer.Topic, Index: index}, answer.TopicID, p.Leader, p.LeaderEpoch}, nil
		}
	}
	return leadership{}, cmp.Or(kerr.ErrorForCode(answer.ErrorCode), error(kerr.LeaderNotAvailable))
}
