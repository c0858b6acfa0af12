package records

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

var errUnreadableBatch = errors.New("the leader sends a batch that this client cannot read")

// probe reports whether a partition is drained, so that no record is left between its next offset and
// its end. Compaction and retention can leave a gap there, which the consumer skips without telling, so
// probe asks the leader itself. It also returns the offset that it got to, and any error there.
func (r *reader) probe(ctx context.Context, p operations.Partition, s span) (offset int64, drained bool, err error) {
	bounded, cancel := context.WithTimeout(ctx, stallWait)
	defer cancel()
	byLeader, failures := findLeaders(bounded, r.cluster, []operations.Partition{p})
	for leader := range byLeader {
		return r.probeAt(ctx, leader, p, s)
	}
	return s.at, false, failures[p]
}

// probeAt is probe for a partition whose leader is known.
func (r *reader) probeAt(ctx context.Context, leaderID int32, p operations.Partition, s span) (offset int64, drained bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, stallWait)
	defer cancel()
	leader := r.cluster.Broker(int(leaderID))
	for offset = s.at; offset < s.end; {
		response, err := r.fetchRequest(p, offset).RequestWith(ctx, leader)
		if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return offset, false, err
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: offset, KeepControlRecords: true, IsolationLevel: r.isolation()}
		fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		at := admin.FetchPosition{Leader: leader, Topic: p.Topic, Partition: p.Index, Offset: offset}
		switch {
		case errors.Is(fetched.Err, kerr.OffsetOutOfRange):
			led := []admin.LedPartition{{Topic: p.Topic, Index: p.Index, Leader: leaderID}}
			start := r.cluster.Ikada.ListOffsets(ctx, admin.OffsetQuery{Timestamp: admin.Earliest}, led)[0]
			return offset, start.Err == nil && start.Offset >= s.end, nil
		case fetched.Err != nil && response.Topics[0].Partitions[0].ErrorCode == 0 && len(fetched.Records) == 0:
			return max(offset, next), false, fmt.Errorf("%w: %w", errUnreadableBatch, fetched.Err)
		case fetched.Err != nil && len(fetched.Records) == 0:
			return offset, false, at.ExplainEmpty(ctx, fetched.Err)
		case len(fetched.Records) > 0:
			return offset, fetched.Records[0].Offset >= s.end, nil
		case next <= offset:
			err := at.ExplainEmpty(ctx, nil)
			return offset, err == nil && fetched.HighWatermark >= s.end, err
		}
		offset = next
	}
	return offset, true, nil
}

func (r *reader) fetchRequest(partition operations.Partition, offset int64) *kmsg.FetchRequest {
	const maxBytes = 1 << 20
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition.Index, offset, maxBytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes = maxBytes
	if r.committed {
		request.IsolationLevel = 1
	}
	request.Topics = []kmsg.FetchRequestTopic{{Topic: partition.Topic, TopicID: r.topics[partition.Topic].ID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return request
}
