package logs

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage"
)

// verifyResult is one partition in JSON output. Its field names are promises to scripts.
type verifyResult struct {
	Dir       string       `json:"dir"`
	Topic     string       `json:"topic"`
	Partition int32        `json:"partition"`
	Start     int64        `json:"start_offset"`
	End       int64        `json:"end_offset"`
	Records   int64        `json:"record_count"`
	Bytes     output.Bytes `json:"bytes"`
	Damage    []string     `json:"damage"`
	Notes     []string     `json:"notes"`
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify DIR...",
		Short: "Check every batch and index, and fail if a partition is corrupt",
		Long: `Check the checksum, offsets and leader epoch of every batch, and the indexes, in data
directories or single partitions' directories. It fails if something that was flushed is
corrupt or missing. Anything that a broker repairs when it starts, such as a half-written
batch after a crash, is reported as a note and is not a failure. Nothing is changed, and the
metadata log is not read.

The broker must be stopped; a running one checks its logs by itself.

JSON: an array of {dir, topic, partition, start_offset, end_offset, record_count, bytes, damage,
notes}, where damage and notes are arrays of sentences.`,
		Example: "  ikada log verify /var/lib/ikada",
		Args:    cobra.MinimumNArgs(1),
	}
	printer := output.AddTextFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		var results []verifyResult
		for _, path := range paths {
			found, err := verifyAll(path)
			if err != nil {
				return err
			}
			results = append(results, found...)
		}
		lines, err := summarize(results)
		return errors.Join(printer.PrintLines(results, lines), err)
	}
	return cmd
}

func verifyAll(path string) (results []verifyResult, err error) {
	partitions, err := find(path)
	if err != nil {
		return nil, err
	}
	lock, err := partitions[0].LockLogDir()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	for _, partition := range partitions {
		results = append(results, verify(partition))
	}
	return results, nil
}

func verify(p storage.OfflineLog) verifyResult {
	v := verifyResult{Dir: p.Dir, Topic: p.Topic, Partition: p.Partition, Damage: []string{}, Notes: []string{}}
	found, err := p.Read(0, func(b batch.Batch) error {
		if v.Bytes += output.Bytes(len(b)); !b.Control() {
			v.Records += int64(b.Count())
		}
		return nil
	})
	v.Start, v.End, v.Damage, v.Notes = found.LogStartOffset, found.LogEndOffset, append(v.Damage, found.Corruption...), append(v.Notes, found.Notes...)
	if err != nil {
		v.Damage = append(v.Damage, err.Error())
	}
	return v
}

func summarize(results []verifyResult) (lines []string, err error) {
	var total verifyResult
	corrupt := 0
	for _, v := range results {
		total.Records, total.Bytes, corrupt = total.Records+v.Records, total.Bytes+v.Bytes, corrupt+min(len(v.Damage), 1)
		for _, damage := range v.Damage {
			lines = append(lines, fmt.Sprintf("%s-%d: CORRUPT: %s", v.Topic, v.Partition, damage))
		}
		for _, note := range v.Notes {
			lines = append(lines, fmt.Sprintf("%s-%d: note: %s", v.Topic, v.Partition, note))
		}
	}
	if corrupt > 0 {
		err = fmt.Errorf("%d partition(s) are corrupt; a running broker repairs them from other replicas when it finds the corruption, "+
			"and 'ikada topic repair' gives up what none of them has", corrupt)
	}
	return append(lines, fmt.Sprintf("%d of %d partition(s) are intact; read %d record(s) in %s", len(results)-corrupt, len(results), total.Records, total.Bytes)), err
}
