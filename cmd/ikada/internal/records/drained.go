package records

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
)

// drained reports whether no record is left between a partition's next offset and its end. Compaction
// and retention can leave a gap there, which the consumer skips without telling, so drained asks the
// leader itself.
func (r *reader) drained(ctx context.Context, partition int32, span client.Span) bool {
	ctx, cancel := context.WithTimeout(ctx, stallWait)
	defer cancel()
	topic, err := r.cluster.Topic(ctx, r.topic.Topic)
	if err != nil {
		return false
	}
	leader := r.cluster.Broker(int(topic.Partitions[partition].Leader))
	for offset := span.At; offset < span.End; {
		response, err := r.fetchRequest(partition, offset).RequestWith(ctx, leader)
		if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return false
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: offset, KeepControlRecords: true, IsolationLevel: r.isolation()}
		fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		switch {
		case errors.Is(fetched.Err, kerr.OffsetOutOfRange):
			starts, _ := r.cluster.Admin.ListStartOffsets(ctx, r.topic.Topic)
			start := client.Listed(starts, r.topic.Topic, partition)
			return start != nil && *start >= span.End
		case fetched.Err != nil:
			return false
		case len(fetched.Records) > 0:
			return fetched.Records[0].Offset >= span.End
		case next <= offset:
			return fetched.HighWatermark >= span.End
		}
		offset = next
	}
	return true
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
