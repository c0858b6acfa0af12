package topics

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
)

// These are the times by which ListOffsets asks for the two ends of a log.
const (
	logStart = -2
	logEnd   = -1
)

// byLeader holds partitions under the ID of their leader, with those of one topic next to each other.
type byLeader map[int32][]operations.Partition

// listOffsets asks just these leaders, side by side, so that another partition's broker cannot hold it up.
// It returns the offsets that it got, and the first reason for a missing one.
func (leaders byLeader) listOffsets(ctx context.Context, c *operations.Cluster, timestamp int64) (map[operations.Partition]int64, error) {
	var (
		offsets = map[operations.Partition]int64{}
		failure error
		mu      sync.Mutex
		asking  sync.WaitGroup
	)
	for leader, partitions := range leaders {
		asking.Go(func() {
			response, err := offsetsRequest(partitions, timestamp, c.BrokerWaitMillis()).RequestWith(ctx, c.Broker(int(leader)))
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failure = cmp.Or(failure, fmt.Errorf("broker %d gave no offsets: %w", leader, err))
				return
			}
			for _, topic := range response.Topics {
				for _, listed := range topic.Partitions {
					if p := (operations.Partition{Topic: topic.Topic, Index: listed.Partition}); listed.ErrorCode == 0 {
						offsets[p] = listed.Offset
					} else if failure == nil {
						failure = fmt.Errorf("%s: %w", p, kerr.ErrorForCode(listed.ErrorCode))
					}
				}
			}
		})
	}
	asking.Wait()
	return offsets, failure
}

func offsetsRequest(partitions []operations.Partition, timestamp int64, waitMillis int32) *kmsg.ListOffsetsRequest {
	request := kmsg.NewPtrListOffsetsRequest()
	request.TimeoutMillis = waitMillis
	for i, p := range partitions {
		if i == 0 || partitions[i-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		topic, wanted := &request.Topics[len(request.Topics)-1], kmsg.NewListOffsetsRequestTopicPartition()
		wanted.Partition, wanted.Timestamp = p.Index, timestamp
		topic.Partitions = append(topic.Partitions, wanted)
	}
	return request
}

// span is the start and the end offset of a partition.
type span struct{ start, end int64 }

// spans leaves out a partition unless both of its offsets are known.
func (leaders byLeader) spans(ctx context.Context, c *operations.Cluster) (map[operations.Partition]span, error) {
	var ends map[operations.Partition]int64
	var endErr error
	var listing sync.WaitGroup
	listing.Go(func() { ends, endErr = leaders.listOffsets(ctx, c, logEnd) })
	starts, startErr := leaders.listOffsets(ctx, c, logStart)
	listing.Wait()
	spans := make(map[operations.Partition]span, len(starts))
	for p, start := range starts {
		if end, known := ends[p]; known {
			spans[p] = span{start, max(start, end)} // The start may have passed an end that was read before it.
		}
	}
	return spans, cmp.Or(startErr, endErr)
}
