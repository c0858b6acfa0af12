package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
)

// The Java consumer's defaults.
const (
	fetchWait           = 500 * time.Millisecond
	fetchBytes          = 50 << 20
	fetchPartitionBytes = 1 << 20
)

// A prebuiltConsumer is one consumer's fetches from one leader. It compares
// batches with those that were sent, and so need not decode their records.
type prebuiltConsumer struct {
	topic              string
	dial               func(context.Context) (*brokerConn, error)
	producerPartitions map[producerPartitionKey]*producerPartition
	offsets            map[int32]int64 // the next to read, by partition
}

type producerPartitionKey struct {
	producerID int64
	partition  int32
}

func newPrebuiltConsumer(topic string, dial func(context.Context) (*brokerConn, error), producerPartitions []*producerPartition) *prebuiltConsumer {
	c := &prebuiltConsumer{topic: topic, dial: dial, producerPartitions: map[producerPartitionKey]*producerPartition{}, offsets: map[int32]int64{}}
	for _, each := range producerPartitions {
		each.read, each.readAt = 0, nil
		c.producerPartitions[producerPartitionKey{each.producerID, each.partition}] = each
		c.offsets[each.partition] = 0
	}
	return c
}

func newFetch(topic string, offsets map[int32]int64, partitionBytes int32) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MaxWaitMillis, request.MinBytes, request.MaxBytes = fetchVersion, int32(fetchWait.Milliseconds()), 1, fetchBytes
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic}}
	for partition, offset := range offsets {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, partitionBytes
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, wanted)
	}
	return request
}

// run reads until ctx ends. It opens a new connection each time, because it ends with a fetch outstanding.
func (c *prebuiltConsumer) run(ctx context.Context, unread *countdown) error {
	wire, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer wire.close()
	request, response := newFetch(c.topic, c.offsets, fetchPartitionBytes), &kmsg.FetchResponse{Version: fetchVersion}
	return wire.during(ctx, func() error {
		for {
			for i := range request.Topics[0].Partitions {
				wanted := &request.Topics[0].Partitions[i]
				wanted.FetchOffset = c.offsets[wanted.Partition]
			}
			if err := wire.send(request); err != nil {
				return err
			}
			if err := wire.receive(response); err != nil {
				return err
			}
			records, err := c.accept(response, now())
			if err != nil {
				return err
			}
			unread.subtract(records)
		}
	})
}

func (c *prebuiltConsumer) accept(response *kmsg.FetchResponse, arrived time.Duration) (records int64, err error) {
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return 0, fmt.Errorf("consuming: %w", err)
	}
	for _, topic := range response.Topics {
		for _, fetched := range topic.Partitions {
			before := c.offsets[fetched.Partition]
			err := errors.Join(kerr.ErrorForCode(fetched.ErrorCode), c.acceptBatches(fetched.Partition, fetched.RecordBatches, arrived))
			if err != nil {
				return 0, fmt.Errorf("partition %d, offset %d: %w", fetched.Partition, c.offsets[fetched.Partition], err)
			}
			records += c.offsets[fetched.Partition] - before
		}
	}
	return records, nil
}

func (c *prebuiltConsumer) acceptBatches(partition int32, data []byte, arrived time.Duration) error {
	for len(data) > 0 {
		fetched, rest, err := batch.Next(data)
		if errors.Is(err, batch.ErrTruncated) { // a fetch may end within a batch
			break
		}
		if err != nil {
			return err
		}
		source := c.producerPartitions[producerPartitionKey{fetched.ProducerID(), partition}]
		if source == nil || fetched.BaseOffset() != c.offsets[partition] {
			return fmt.Errorf("unexpected batch of producer %d at offset %d", fetched.ProducerID(), fetched.BaseOffset())
		}
		if err := source.accept(fetched); err != nil {
			return err
		}
		source.arrived = append(source.arrived, arrived)
		c.offsets[partition], data = fetched.LastOffset()+1, rest
	}
	return nil
}

// collect computes each batch's latency from when it was due, which is known only at a fixed rate.
func (c *prebuiltConsumer) collect(result *Result) {
	for _, each := range c.producerPartitions {
		for i := range min(len(each.due), len(each.arrived)) {
			result.Delivered = append(result.Delivered, each.arrived[i]-each.due[i])
		}
		each.due, each.arrived = each.due[:0], each.arrived[:0]
	}
}

func (*prebuiltConsumer) close() {}
