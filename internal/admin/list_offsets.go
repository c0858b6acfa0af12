package admin

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// These are the timestamps by which ListOffsets asks for the two ends of a log.
const (
	Earliest = -2
	Latest   = -1
)

// ErrNoLeader is the error for a partition that is offline.
var ErrNoLeader = kafkaerr.New(kerr.LeaderNotAvailable, "there is no leader")

// LeaderSilent is the error for a leader that a request did not get through to.
func LeaderSilent(leader int32) error {
	return kafkaerr.New(kerr.NetworkException, "the leader, broker %d, does not answer", leader)
}

// LedPartition is a partition with its leader, which is negative if it has none.
type LedPartition struct {
	Topic         string
	Index, Leader int32
}

// OffsetQuery asks for the first offset at or after a timestamp, or for Earliest or Latest.
type OffsetQuery struct {
	Timestamp int64
	// Committed has the log end at the first record of a transaction that is still open.
	Committed bool
}

// ListedOffset is a leader's answer for one partition. Offset is Unknown if Err is set, or if no record is that late.
type ListedOffset struct {
	Offset int64
	Err    error
}

// ListOffsets is OffsetQuery.Ask through the Client's connections.
func (c *Client) ListOffsets(ctx context.Context, q OffsetQuery, partitions []LedPartition) []ListedOffset {
	return q.Ask(ctx, func(id int32) kmsg.Requestor { return c.kafka.Broker(int(id)) }, partitions)
}

// Ask sends one request to each leader, side by side, and returns the answers in the order of the partitions. So a leader
// that is down fails only its own partitions, whereas the Kafka client's routing can then lose those of the others too.
func (q OffsetQuery) Ask(ctx context.Context, broker func(id int32) kmsg.Requestor, partitions []LedPartition) []ListedOffset {
	answers, byLeader := make([]ListedOffset, len(partitions)), map[int32][]int{}
	for i, p := range partitions {
		if answers[i] = (ListedOffset{Unknown, ErrNoLeader}); p.Leader >= 0 {
			byLeader[p.Leader] = append(byLeader[p.Leader], i)
		}
	}
	var asking sync.WaitGroup
	for leader, own := range byLeader {
		asking.Go(func() {
			request, positions := q.request(ctx, partitions, own)
			response, err := request.RequestWith(ctx, broker(leader))
			failure := err
			if _, refused := errors.AsType[*kerr.Error](err); !refused {
				failure = LeaderSilent(leader)
			}
			for _, i := range own {
				answers[i].Err = failure
			}
			if err == nil {
				takeOffsets(response, positions, answers)
			}
		})
	}
	asking.Wait()
	return answers
}

// request asks for the partitions at some positions, and returns those positions by topic and partition.
func (q OffsetQuery) request(ctx context.Context, partitions []LedPartition, own []int) (*kmsg.ListOffsetsRequest, map[string]map[int32]int) {
	request := kmsg.NewPtrListOffsetsRequest()
	if q.Committed {
		request.IsolationLevel = 1
	}
	// The leader must give up first, so that a slow object store fails only the partitions that need it.
	if deadline, ok := ctx.Deadline(); ok {
		request.TimeoutMillis = int32(max(1, min(time.Until(deadline), time.Hour).Milliseconds()*3/4))
	}
	positions, topicAt := map[string]map[int32]int{}, map[string]int{}
	for _, i := range own {
		p, asked := partitions[i], kmsg.NewListOffsetsRequestTopicPartition()
		if positions[p.Topic] == nil {
			positions[p.Topic], topicAt[p.Topic] = map[int32]int{}, len(request.Topics)
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		topic := &request.Topics[topicAt[p.Topic]]
		asked.Partition, asked.Timestamp = p.Index, q.Timestamp
		topic.Partitions, positions[p.Topic][p.Index] = append(topic.Partitions, asked), i
	}
	return request, positions
}

func takeOffsets(response *kmsg.ListOffsetsResponse, positions map[string]map[int32]int, answers []ListedOffset) {
	for _, topic := range response.Topics {
		asked := positions[topic.Topic]
		for _, p := range topic.Partitions {
			if i, found := asked[p.Partition]; found {
				if answers[i].Err = kerr.ErrorForCode(p.ErrorCode); p.ErrorCode == 0 {
					answers[i].Offset = p.Offset
				}
			}
		}
	}
}
