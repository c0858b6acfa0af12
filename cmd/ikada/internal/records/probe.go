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
func (r *reader) probe(ctx context.Context, partition int32, span operations.Span) (offset int64, drained bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, stallWait)
	defer cancel()
	topic, err := r.cluster.Topic(ctx, r.topic.Topic)
	if err != nil {
		return span.At, false, err
	}
	leader := r.cluster.Broker(int(topic.Partitions[partition].Leader))
	for offset = span.At; offset < span.End; {
		response, err := r.fetchRequest(partition, offset).RequestWith(ctx, leader)
		if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return offset, false, err
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: offset, KeepControlRecords: true, IsolationLevel: r.isolation()}
		fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		at := admin.FetchPosition{Leader: leader, Topic: r.topic.Topic, Partition: partition, Offset: offset}
		switch {
		case errors.Is(fetched.Err, kerr.OffsetOutOfRange):
			starts, _ := r.cluster.Admin.ListStartOffsets(ctx, r.topic.Topic)
			start := operations.Listed(starts, r.topic.Topic, partition)
			return offset, start != nil && *start >= span.End, nil
		case fetched.Err != nil && response.Topics[0].Partitions[0].ErrorCode == 0 && len(fetched.Records) == 0:
			return max(offset, next), false, fmt.Errorf("%w: %w", errUnreadableBatch, fetched.Err)
		case fetched.Err != nil && len(fetched.Records) == 0:
			return offset, false, at.ExplainEmpty(ctx, fetched.Err)
		case len(fetched.Records) > 0:
			return offset, fetched.Records[0].Offset >= span.End, nil
		case next <= offset:
			err := at.ExplainEmpty(ctx, nil)
			return offset, err == nil && fetched.HighWatermark >= span.End, err
		}
		offset = next
	}
	return offset, true, nil
}

func (r *reader) fetchRequest(partition int32, offset int64) *kmsg.FetchRequest {
	const maxBytes = 1 << 20
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, maxBytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes = maxBytes
	if r.committed {
		request.IsolationLevel = 1
	}
	request.Topics = []kmsg.FetchRequestTopic{{Topic: r.topic.Topic, TopicID: r.topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return request
}
