package load

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
)

// A Loss counts the records that clients had been told were stored, and how many of them are gone.
type Loss struct {
	Acknowledged, AcknowledgedLost int64
	Consumed, ConsumedLost         int64
}

// AcknowledgedBytes returns how much of the prebuilt batches' values has been acknowledged. It may be called
// during a run.
func (g *Generator) AcknowledgedBytes() int64 {
	var records int64
	for _, p := range g.producers {
		records += p.(*prebuiltProducer).acknowledged.Load()
	}
	return records * int64(g.spec.RecordBytes)
}

// Audit reads the topic again after a fault has ended a run of prebuilt batches. ends holds the offset in each
// partition at which later writes begin. A record is lost unless it is still at the offset that it was
// acknowledged with or consumed from. A batch that differs from what was sent, or follows a gap, is an error.
func (g *Generator) Audit(ctx context.Context, ends []int64) (Loss, error) {
	client, err := kgo.NewClient(g.options...)
	if err != nil {
		return Loss{}, err
	}
	defer client.Close()
	l := g.layout
	consumedAt := make([][]int64, len(l.producerPartitions))
	for i, each := range l.producerPartitions {
		consumedAt[i] = each.readAt
	}
	reader := newPrebuiltConsumer(l.topic, nil, l.producerPartitions)
	for partition, end := range ends {
		for reader.offsets[int32(partition)] < end {
			data, err := l.fetchFromLeader(ctx, client, int32(partition), reader.offsets[int32(partition)])
			if err == nil {
				err = reader.acceptBatches(int32(partition), batchesBefore(data, end), 0)
			}
			if err != nil {
				return Loss{}, fmt.Errorf("partition %d, offset %d: %w", partition, reader.offsets[int32(partition)], err)
			}
		}
	}
	var loss Loss
	for i, each := range l.producerPartitions {
		loss.add(each, consumedAt[i])
	}
	return loss, nil
}

// add counts the batches of a producerPartition that has been read again.
func (l *Loss) add(source *producerPartition, consumedAt []int64) {
	count := func(promisedAt []int64, all, lost *int64) {
		for i, offset := range promisedAt {
			*all += int64(source.count)
			if i >= len(source.readAt) || source.readAt[i] != offset {
				*lost += int64(source.count)
			}
		}
	}
	count(source.acknowledgedAt, &l.Acknowledged, &l.AcknowledgedLost)
	count(consumedAt, &l.Consumed, &l.ConsumedLost)
}

// fetchFromLeader returns some batches from offset on. It looks for the leader, which moves after a fault.
func (l *layout) fetchFromLeader(ctx context.Context, client *kgo.Client, partition int32, offset int64) (data []byte, err error) {
	const partitionBytes = 16 << 20
	fetch := func() error {
		wire, err := l.spec.dial(ctx, l.leaders[partition])
		if err != nil {
			return err
		}
		defer wire.close()
		response := &kmsg.FetchResponse{Version: fetchVersion}
		err = wire.during(ctx, func() error {
			return errors.Join(wire.send(newFetch(l.topic, map[int32]int64{partition: offset}, partitionBytes)), wire.receive(response))
		})
		for _, topic := range response.Topics {
			for _, fetched := range topic.Partitions {
				data, err = fetched.RecordBatches, errors.Join(err, kerr.ErrorForCode(fetched.ErrorCode))
			}
		}
		if err == nil && len(data) == 0 {
			return errors.New("the leader returns no records")
		}
		return err
	}
	err = Retry(ctx, func() error {
		if err := fetch(); err != nil {
			return errors.Join(err, l.findLeaders(ctx, kadm.NewClient(client)))
		}
		return nil
	})
	return data, err
}

// batchesBefore cuts data at the first batch that starts at end. Anything else is left for the consumer to judge.
func batchesBefore(data []byte, end int64) []byte {
	for rest := data; ; {
		next, after, err := batch.Next(rest)
		if err != nil {
			return data
		}
		if next.BaseOffset() == end && len(rest) < len(data) {
			return data[:len(data)-len(rest)]
		}
		rest = after
	}
}
