package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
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
