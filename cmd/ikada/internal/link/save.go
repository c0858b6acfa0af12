package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/operations"
)

// tail is what a partition holds beyond the offset that both clusters share. Its field names are promises to scripts.
type tail struct {
	operations.Partition
	Offset  int64  `json:"offset"`
	End     int64  `json:"end"`
	Records int64  `json:"saved_records"`
	File    string `json:"file,omitempty"`
	// Undecided counts the records of transactions that have not ended, which have a file of their own.
	Undecided     int64  `json:"undecided_records"`
	UndecidedFile string `json:"undecided_file,omitempty"`
}

// saveTails writes a topic's tails to a new file in dir, and syncs it. It leaves out markers and aborted records.
// A tail includes the transactions that were open where it begins, since the other cluster has aborted them.
func saveTails(ctx context.Context, c *client.Client, topic admin.MirrorTopic, dir string, progress io.Writer) (tails []tail, err error) {
	// The time keeps the files of two reversals apart, and the ID stands in for a name that leaves no room for it.
	name := topic.Topic
	if len(name) > 200 {
		name = name[:170] + "." + topic.ID
	}
	name = fmt.Sprintf("%s.%s.jsonl", name, time.Now().UTC().Format("20060102T150405.000"))
	settled, undecided := &recordFile{path: filepath.Join(dir, name)}, &recordFile{path: filepath.Join(filepath.Clean(dir)+"-undecided", name)}
	defer settled.discard()
	defer undecided.discard()
	for _, p := range topic.Partitions {
		t := tail{Partition: operations.Partition{Topic: topic.Topic, Index: p.Partition}, Offset: min(p.StopOffset, p.End), End: p.End}
		if p.Start < t.Offset && t.Offset < p.End {
			if t.Offset, err = cutAt(ctx, c, t.Partition, t.Offset); err != nil {
				return nil, err
			}
		}
		if from := max(min(p.StableOffset, t.Offset), p.Start); from < p.End {
			fmt.Fprintf(progress, "saving the offsets from %d up to %d of %s\n", from, p.End, t.Partition)
			err := readTail(ctx, c, t.Partition, from, t.Offset, p.End, func(record *kgo.Record, isUndecided bool) error {
				if isUndecided {
					t.Undecided, t.UndecidedFile = t.Undecided+1, undecided.path
					return undecided.add(record)
				}
				t.Records, t.File = t.Records+1, settled.path
				return settled.add(record)
			})
			if err != nil {
				return nil, err
			}
		}
		tails = append(tails, t)
	}
	return tails, errors.Join(settled.commit(), undecided.commit())
}

// readTail reads the tail twice, first for its markers. A reader of committed records would stop at a transaction that is
// still open, and lose whatever follows it. Below stop, it takes only the transactions that had not ended there.
func readTail(ctx context.Context, c *client.Client, p operations.Partition, from, stop, to int64, save func(r *kgo.Record, undecided bool) error) (err error) {
	type marker struct {
		offset  int64
		aborted bool
	}
	markers := map[int64][]marker{} // by producer ID
	err = readRange(ctx, c, p, from, to, func(r *kgo.Record) error {
		var key kmsg.ControlRecordKey
		if r.Attrs.IsControl() && key.ReadFrom(r.Key) == nil {
			markers[r.ProducerID] = append(markers[r.ProducerID], marker{r.Offset, key.Type == kmsg.ControlRecordKeyTypeAbort})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return readRange(ctx, c, p, from, to, func(r *kgo.Record) error {
		later := markers[r.ProducerID]
		if r.Attrs.IsControl() && len(later) > 0 && later[0].offset <= r.Offset {
			markers[r.ProducerID] = later[1:]
		}
		decided := r.Attrs.IsTransactional() && len(later) > 0
		shared := r.Offset < stop && (!r.Attrs.IsTransactional() || decided && later[0].offset < stop)
		if r.Attrs.IsControl() || decided && later[0].aborted || shared {
			return nil
		}
		return save(r, r.Attrs.IsTransactional() && !decided)
	})
}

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
