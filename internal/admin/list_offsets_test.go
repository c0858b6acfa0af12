package admin

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// listingLeader is a broker's ID. Broker 2 is down. The others refuse partition 1, and leave partition 2 out.
type listingLeader int32

func (l listingLeader) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	if l == 2 {
		return nil, io.EOF
	}
	response := new(kmsg.ListOffsetsResponse)
	for _, topic := range request.(*kmsg.ListOffsetsRequest).Topics {
		response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{Topic: topic.Topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{
			{Partition: 1, ErrorCode: kerr.OffsetNotAvailable.Code}, {Partition: 0, Offset: int64(len(topic.Topic))},
		}})
	}
	return response, nil
}

func TestEachPartitionGetsItsOwnOffsetOrAnError(t *testing.T) {
	partitions := []LedPartition{{"a", 0, 1}, {"bb", 0, 1}, {"a", 1, 1}, {"a", 2, 1}, {"a", 3, 2}, {"a", 4, -1}}
	answers := OffsetQuery{Timestamp: Latest}.Ask(t.Context(), func(id int32) kmsg.Requestor { return listingLeader(id) }, partitions)
	require.Equal(t, []ListedOffset{
		{1, nil}, {2, nil}, {Unknown, kerr.OffsetNotAvailable}, {Unknown, LeaderSilent(1)}, {Unknown, LeaderSilent(2)}, {Unknown, ErrNoLeader},
	}, answers)
}
