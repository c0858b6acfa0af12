package logs

import (
	"bufio"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/operations/records"
	"github.com/ikada-io/ikada/storage"
)

// dumped is one batch in JSON output. Its field names are promises to scripts.
type dumped struct {
	Topic         string         `json:"topic"`
	Partition     int32          `json:"partition"`
	BaseOffset    int64          `json:"base_offset"`
	LastOffset    int64          `json:"last_offset"`
	Count         int32          `json:"record_count"`
	Bytes         int            `json:"bytes"`
	Compression   string         `json:"compression"`
	LeaderEpoch   int32          `json:"leader_epoch"`
	ProducerID    *int64         `json:"producer_id"`
	ProducerEpoch *int32         `json:"producer_epoch"`
	BaseSequence  *int32         `json:"base_sequence"`
	Transactional bool           `json:"transactional"`
	Marker        *string        `json:"marker"`
	Records       []records.JSON `json:"records,omitempty"`
}

type dumper struct {
	out         *bufio.Writer
	json, brief bool
	from        int64
}

func dumpCommand() *cobra.Command {
	var d dumper
	cmd := &cobra.Command{
		Use:   "dump DIR",
		Short: "Print the batches and records that a partition's files hold",
		Long: `Print the batches and records in a partition's directory, or in all those of a data
directory. That includes records which are aborted or not yet committed. If a batch is
corrupt, the command continues with the next one and fails at the end. It changes nothing.
If the broker is running, a file that changes during the dump may be reported as corrupt.

JSON: one object per batch and line, {topic, partition, base_offset, last_offset, record_count,
bytes, compression, leader_epoch, producer_id, producer_epoch, base_sequence, transactional,
marker, records}. marker is "commit", "abort" or null, and records, which is left out where
none is shown, is as in 'ikada consume'.`,
		Example: `  ikada log dump /var/lib/ikada/orders-0 --offset 1200
  ikada log dump /var/lib/ikada/orders-0 -o json | jq -c '.records[]?'`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().Int64Var(&d.from, "offset", 0, "start with the batch that holds this offset")
	cmd.Flags().BoolVar(&d.brief, "batches", false, "leave the records out")
	printer := output.AddTextFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if d.from < 0 {
			return fmt.Errorf("--offset %d must be 0 or more", d.from)
		}
		partitions, err := find(args[0])
		if err != nil {
			return err
		}
		d.out, d.json = bufio.NewWriter(cmd.OutOrStdout()), printer.JSON()
		var errs []error
		for _, partition := range partitions {
			found, err := partition.Read(d.from, func(b batch.Batch) error { return d.print(partition, b) })
			if err = errors.Join(err, d.out.Flush()); err != nil {
				return err
			}
			for _, note := range found.Notes {
				output.Report(cmd.ErrOrStderr(), errors.New(note))
			}
			for _, damage := range found.Corruption {
				errs = append(errs, errors.New(damage))
			}
		}
		return output.FirstErrors(errs)
	}
	return cmd
}

func describe(p storage.OfflineLog, b batch.Batch) dumped {
	line := dumped{
		Topic: p.Topic, Partition: p.Partition, BaseOffset: b.BaseOffset(), LastOffset: b.LastOffset(), Count: b.Count(), Bytes: len(b),
		Compression: b.Codec().String(), LeaderEpoch: b.LeaderEpoch(), Transactional: b.Transactional(),
		ProducerID: admin.Known(b.ProducerID()), ProducerEpoch: admin.Known(int32(b.ProducerEpoch())), BaseSequence: admin.Known(b.BaseSequence()),
	}
	if marker, ok := b.Marker(); ok && marker.Commit {
		line.Marker = new("commit")
	} else if ok {
		line.Marker = new("abort")
	}
	return line
}

func (l dumped) String() string {
	text := fmt.Sprintf("%s-%d batch %d-%d: %d record(s), %d bytes, %s, leader epoch %d",
		output.Escape(l.Topic), l.Partition, l.BaseOffset, l.LastOffset, l.Count, l.Bytes, l.Compression, l.LeaderEpoch)
	if l.ProducerID != nil && l.ProducerEpoch != nil {
		text += fmt.Sprintf(", producer %d epoch %d", *l.ProducerID, *l.ProducerEpoch)
	}
	if l.BaseSequence != nil {
		text += fmt.Sprintf(", sequence %d", *l.BaseSequence)
	}
	if l.Marker != nil {
		return text + ", " + *l.Marker + " marker"
	} else if l.Transactional {
		return text + ", in a transaction"
	}
	return text
}

func (d *dumper) print(p storage.OfflineLog, b batch.Batch) (err error) {
	line := describe(p, b)
	if !d.json {
		_, err = fmt.Fprintln(d.out, line)
	}
	if err == nil && !d.brief && !b.Control() {
		err = b.Walk(func(r batch.Record) bool {
			if d.json {
				line.Records = append(line.Records, records.ToJSON(asConsumed(p, r)))
			} else {
				d.printRecord(r)
			}
			return true
		})
	}
	if err == nil && d.json {
		err = output.NewJSONEncoder(d.out).Encode(line)
	}
	return err
}

func asConsumed(p storage.OfflineLog, r batch.Record) *kgo.Record {
	record := &kgo.Record{Topic: p.Topic, Partition: p.Partition, Offset: r.Offset, Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value}
	for name, value := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(name), Value: value})
	}
	return record
}

// printRecord leaves a failed write to the next batch, or to Flush.
func (d *dumper) printRecord(r batch.Record) {
	quoted := func(data []byte) string {
		if data == nil {
			return "null"
		}
		return fmt.Sprintf("%q", data)
	}
	_, _ = fmt.Fprintf(d.out, "  %d %s key=%s value=%s", r.Offset, output.Time(&r.Timestamp), quoted(r.Key), quoted(r.Value))
	for name, value := range r.Headers {
		_, _ = fmt.Fprintf(d.out, " header %q=%s", name, quoted(value))
	}
	_ = d.out.WriteByte('\n')
}
