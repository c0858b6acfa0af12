package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/operations"
)

// readRange visits the records and markers from one offset up to another. It fetches by itself, because a consumer
// cannot tell when it has passed the end of a range from which compaction has removed the last records.
func readRange(ctx context.Context, c *client.Client, p operations.Partition, from, to int64, visit func(*kgo.Record) error) error {
	layout, err := c.Layout(ctx)
	if err != nil {
		return err
	}
	for from < to {
		answer, err := fetch(ctx, c, layout[p].Leader, p, from)
		if err != nil {
			return fmt.Errorf("at offset %d: %w", from, err)
		}
		options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: from, Topic: p.Topic, Partition: p.Index}
		fetched, next := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
		if fetched.Err != nil {
			return fetched.Err
		}
		if next <= from {
			return errNoRecords
		}
		for _, record := range fetched.Records {
			if err := visit(record); err != nil {
				return err
			}
		}
		from = next
	}
	return nil
}

var errNoRecords = errors.New("its leader does not give the records")

// fetch returns at least one batch, from the one that holds offset on.
func fetch(ctx context.Context, c *client.Client, leader int32, p operations.Partition, offset int64) (*kmsg.FetchResponseTopicPartition, error) {
	for {
		request, asked := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes, request.MaxBytes = p.Index, offset, 4<<20, 4<<20
		request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
		request.MinBytes, request.MaxWaitMillis = 1, c.BrokerWaitMillis()
		answer, err := c.Broker(int(leader)).RetriableRequest(ctx, admin.FetchByName{FetchRequest: request})
		if err != nil {
			return nil, err
		}
		response := answer.(*kmsg.FetchResponse)
		if len(response.Topics) == 1 && len(response.Topics[0].Partitions) == 1 {
			if found := &response.Topics[0].Partitions[0]; found.ErrorCode != 0 || len(found.RecordBatches) > 0 {
				return found, kerr.ErrorForCode(found.ErrorCode)
			}
		}
		if response.ThrottleMillis == 0 { // Otherwise a quota has held the records back.
			return nil, cmp.Or(kerr.ErrorForCode(response.ErrorCode), errNoRecords)
		}
	}
}

// cutAt returns where a truncation to offset ends the log. That is lower if offset lies inside a batch, as it may if the
// old source has lost records and written others in their place.
func cutAt(ctx context.Context, c *client.Client, p operations.Partition, offset int64) (int64, error) {
	layout, err := c.Layout(ctx)
	if err != nil {
		return 0, err
	}
	answer, err := fetch(ctx, c, layout[p].Leader, p, offset)
	if err != nil {
		return 0, err
	}
	first, err := batch.Header(answer.RecordBatches)
	if err != nil {
		return 0, err
	}
	return min(offset, first.BaseOffset()), nil
}
