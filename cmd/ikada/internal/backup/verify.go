package backup

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations/backups"
)

// verdict is the outcome of a whole verification.
type verdict struct {
	admin.CheckedBackup
	Repaired []admin.BackupFault `json:"repaired,omitempty"`
}

func verifyCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Read the whole backup back, and check it",
		Long: `Have one broker open the newest snapshot with the operator's key, download every object that a restore
may need, and check every batch. The exit status is 1 if an object is missing or damaged. With --repair,
the partitions that have such objects are uploaded again from the brokers, and checked once more. That
cannot bring back records that are only in the store.

JSON: {store, snapshot_ms, partition_count, segment_count, bytes, faults, repaired}. The last two are
arrays of {topic_id, partition, topic, deleted, from, to, cause}, where to follows the last offset
that is lost.`,
		Example: `  ikada backup verify
  ikada backup verify --repair`,
		Args: cobra.NoArgs,
	}
	printer, wait := output.AddTextFlag(cmd), addWait(cmd, "how long to wait for each step")
	repair := cmd.Flags().Bool("repair", false, "upload again what is missing or damaged")
	cluster.Handle(cmd, func(_ context.Context, c *client.Client, _ []string) error {
		runner := runnerOf(cmd, c, *wait)
		checked, err := runner.Verify(admin.BackupCheck{})
		result := verdict{CheckedBackup: checked}
		if err == nil && *repair && len(checked.Faults) > 0 {
			result.Faults, result.Repaired, err = runner.Repair(checked.Faults)
		}
		if err != nil {
			return err
		}
		if err := printer.PrintLines(result, result.lines()); err != nil || len(result.Faults) == 0 {
			return err
		}
		advice := "'ikada backup verify --repair' uploads again what the brokers still have"
		if *repair {
			advice = "no broker has those records any more"
		}
		return fmt.Errorf("the backup has %d fault(s); %s", len(result.Faults), advice)
	})
	return cmd
}

func (r verdict) lines() (lines []string) {
	for _, fault := range r.Repaired {
		lines = append(lines, "repaired: "+backups.DescribeFault(fault))
	}
	for _, fault := range r.Faults {
		lines = append(lines, backups.DescribeFault(fault))
	}
	if len(r.Faults) == 0 {
		lines = append(lines, fmt.Sprintf("The backup in %s is sound: %d partition(s), with %s in %d segment(s).", r.Store, r.Partitions, output.Bytes(r.Bytes), r.Segments))
	}
	return lines
}
