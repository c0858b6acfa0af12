package client

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
)

// These are the timestamps by which ListOffsets asks for the two ends of a log.
const Earliest, Latest = -2, -1

var errLeaderSilent = errors.New("its leader does not answer")

// OffsetQuery asks one leader for the offsets of its partitions at a timestamp.
type OffsetQuery struct {
	Leader     int32
	Partitions []operations.Partition
	Timestamp  int64
	// Committed has Latest stand for the first record of a transaction that is still open.
	Committed bool
}

// LeaderOffsets returns an offset or a failure for each partition. It asks once, and only that leader, whereas the Kafka
// client's own requests wait for the partitions of dead brokers too.
func LeaderOffsets(ctx context.Context, c *operations.Cluster, q OffsetQuery) (map[operations.Partition]int64, map[operations.Partition]error) {
	if len(q.Partitions) == 0 {
		return nil, nil
	}
	request := kmsg.NewPtrListOffsetsRequest()
	if request.TimeoutMillis = c.BrokerWaitMillis(); q.Committed {
		request.IsolationLevel = 1
	}
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, p := range q.Partitions {
		one := kmsg.NewListOffsetsRequestTopicPartition()
		one.Partition, one.Timestamp = p.Index, q.Timestamp
		byTopic[p.Topic] = append(byTopic[p.Topic], one)
	}
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: partitions})
	}
	answers := map[operations.Partition]kmsg.ListOffsetsResponseTopicPartition{}
	response, err := request.RequestWith(ctx, c.Broker(int(q.Leader)))
	if err == nil {
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				answers[operations.Partition{Topic: topic.Topic, Index: answer.Partition}] = answer
			}
		}
	} else if ctx.Err() != nil {
		err = errLeaderSilent
	}
	offsets, failures := map[operations.Partition]int64{}, map[operations.Partition]error{}
	for _, p := range q.Partitions {
		if answer, answered := answers[p]; answered && answer.ErrorCode == 0 {
			offsets[p] = answer.Offset
		} else {
			failures[p] = cmp.Or(kerr.ErrorForCode(answer.ErrorCode), err, errLeaderSilent)
		}
	}
	return offsets, failures
}
