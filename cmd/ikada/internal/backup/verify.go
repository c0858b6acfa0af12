package backup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

// partitionsPerRequest keeps a request that lists partitions small.
const partitionsPerRequest = 5000

// verdict is the outcome of a whole verification.
type verdict struct {
	admin.CheckedBackup
	Repaired []admin.BackupFault `json:"repaired,omitempty"`
}

type verifier struct {
	cmd    *cobra.Command
	client *client.Client
	wait   time.Duration
}

func verifyCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Read the whole backup back, and check it",
		Long: `Have one broker open the newest snapshot with the operator's key, download every object that a restore
may need, and check every batch. The exit status is 1 if an object is missing or damaged. With --repair,
the partitions that have such objects are uploaded again from the brokers, and checked once more. That
cannot bring back records that are only in the store.

JSON: {store, snapshot_ms, partitions, segments, bytes, faults, repaired}. The last two are arrays of
{topic_id, partition, topic, deleted, from, to, cause}, where to follows the last offset that is lost.`,
		Example: `  ikada backup verify
  ikada backup verify --repair`,
		Args: cobra.NoArgs,
	}
	printer, wait := output.AddTextFlag(cmd), addWait(cmd, "how long to wait for each step")
	repair := cmd.Flags().Bool("repair", false, "upload again what is missing or damaged")
	cluster.Handle(cmd, func(_ context.Context, c *client.Client, _ []string) error {
		v := verifier{cmd, c, *wait}
		checked, err := v.check(admin.BackupCheck{})
		result := verdict{CheckedBackup: checked}
		if err == nil && *repair && len(checked.Faults) > 0 {
			result.Faults, result.Repaired, err = v.repair(checked.Faults)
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

// check adds up the pages of a verification.
func (v verifier) check(request admin.BackupCheck) (total admin.CheckedBackup, err error) {
	total.Faults = []admin.BackupFault{}
	err = client.Poll(v.cmd, v.wait, "the backup has not been checked to its end", func(ctx context.Context) (string, bool, error) {
		page, err := v.client.Ikada.VerifyBackup(ctx, request)
		request = admin.BackupCheck{Cursor: page.Cursor}
		total.Store, total.SnapshotAt, total.Faults = page.Store, page.SnapshotAt, append(total.Faults, page.Faults...)
		total.Partitions, total.Segments, total.Bytes = total.Partitions+page.Partitions, total.Segments+page.Segments, total.Bytes+page.Bytes
		return fmt.Sprintf("checked %d partition(s) and %s, with %d fault(s)", total.Partitions, output.Bytes(total.Bytes), len(total.Faults)), len(page.Cursor) == 0, err
	})
	return total, err
}

// repair returns the faults that are left after a repair, and those that it has ended.
func (v verifier) repair(faults []admin.BackupFault) (left, repaired []admin.BackupFault, err error) {
	var partitions []admin.BackupPartition
	left = []admin.BackupFault{}
	for _, fault := range faults {
		if fault.Deleted {
			left = append(left, fault)
		} else if fault.TopicID != "" {
			partitions = append(partitions, fault.BackupPartition)
		}
	}
	steps := slices.Collect(slices.Chunk(slices.Compact(partitions), partitionsPerRequest))
	if len(steps) == 0 { // The snapshot is written again all the same.
		steps = append(steps, nil)
	}
	remaining := map[admin.BackupPartition]bool{}
	for _, step := range steps {
		_, err := await(v.cmd, v.wait, "the uploads go on", func(ctx context.Context) (admin.BackupRun, error) {
			return v.client.Ikada.RepairBackup(ctx, admin.BackupRepair{Partitions: step})
		})
		if err != nil {
			return nil, nil, fmt.Errorf("the backup has %d fault(s), such as %s, and the repair has failed: %w", len(faults), describeFault(faults[0]), err)
		}
		checked, err := v.check(admin.BackupCheck{Limited: true, Only: step})
		if err != nil {
			return nil, nil, err
		}
		for _, fault := range checked.Faults {
			left, remaining[fault.BackupPartition] = append(left, fault), true
		}
	}
	return left, slices.DeleteFunc(faults, func(f admin.BackupFault) bool { return f.Deleted || remaining[f.BackupPartition] }), nil
}

func (r verdict) lines() (lines []string) {
	for _, fault := range r.Repaired {
		lines = append(lines, "repaired: "+describeFault(fault))
	}
	for _, fault := range r.Faults {
		lines = append(lines, describeFault(fault))
	}
	if len(r.Faults) == 0 {
		lines = append(lines, fmt.Sprintf("The backup in %s is sound: %d partition(s), with %s in %d segment(s).", r.Store, r.Partitions, output.Bytes(r.Bytes), r.Segments))
	}
	return lines
}

func describeFault(f admin.BackupFault) string {
	if f.TopicID == "" {
		return f.Cause
	}
	state := ""
	if f.Deleted {
		state = " (deleted or set aside)"
	}
	return fmt.Sprintf("partition %d of topic %s%s, offsets %d to %d: %s", f.Partition, f.Topic, state, f.From, f.To-1, f.Cause)
}
