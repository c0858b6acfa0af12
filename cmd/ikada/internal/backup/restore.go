package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/operations/backups"
)

// Restore is `ikada cluster restore`.
func Restore(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore URL",
		Short: "Bring back a lost cluster, or single topics, from the backup in an object store",
		Long: `Restore the topics at the same offsets, with their settings and the groups' offsets, and the users, ACLs
and quotas. URL is the cluster.remote.url of the cluster that made the backup. The brokers read it with
their own endpoint and credentials, need its key, and never write to it.

Without --topics, the cluster must have no topics. With it, the cluster may be in use, and gets only
those topics and the groups' offsets in them; a name that only a deleted topic has means that one. The
command returns once every partition serves clients. If it is interrupted, run it again.

JSON: {cluster_id, taken_ms, topics, group_count, user_count, acl_count, quota_count, notes}. topics
is an array of {name, deleted, set_aside, opted_out, earlier, pinned, partitions}, and a partition
is {partition, first, last}.`,
		Example: `  ikada cluster restore s3://backups/prod --dry-run
  ikada cluster restore s3://backups/prod
  ikada cluster restore s3://backups/prod --topics orders --deleted --suffix .old`,
		Args: cobra.ExactArgs(1),
	}
	var request admin.RestoreRequest
	printer, wait := output.AddFlag(cmd), addWait(cmd, "how long to wait for the next partition to finish")
	cmd.Flags().StringVar(&request.Topics, "topics", "", "restore only the topics whose whole names match this `REGEX`, or the one with this ID")
	cmd.Flags().BoolVar(&request.Deleted, "deleted", false, "prefer the last deleted topic of a name, or a copy that was set aside, to the live one")
	cmd.Flags().StringVar(&request.Suffix, "suffix", "", "add this `TEXT` to each topic's name")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "show what would be restored, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if request.URL, err = config.ParseRemoteURL(args[0]); err != nil {
			return fmt.Errorf("the backup's URL is invalid: %w", err)
		}
		return cluster.Run(cmd.Context(), func(_ context.Context, c *client.Client) error {
			runner := runnerOf(cmd, c, *wait)
			report, err := runner.Restore(request)
			if err != nil {
				return err
			}
			if !request.DryRun {
				err = runner.AwaitServing(report)
			}
			return errors.Join(printer.Print(report, restoreTables(report, request.DryRun)...), err)
		})
	}
	return cmd
}

func restoreTables(report admin.Restore, dryRun bool) []*output.Table {
	summary := output.NewTable("BACKUP-OF", "TAKEN", "TOPICS", "GROUPS", "USERS", "ACLS", "QUOTAS")
	summary.Add(report.ClusterID, output.Time(&report.TakenAt), len(report.Topics), report.Groups, report.Users, report.ACLs, report.Quotas)
	partitions := output.NewTable("TOPIC", "PARTITION", "FIRST-OFFSET", "LAST-OFFSET")
	for _, topic := range report.Topics {
		for _, p := range topic.Partitions {
			if p.Last < p.First {
				partitions.Add(topic.Name, p.Partition, "", "")
			} else {
				partitions.Add(topic.Name, p.Partition, p.First, p.Last)
			}
		}
	}
	notes := backups.Notes(report)
	if dryRun {
		notes = append(notes, "this was a dry run, so nothing has been restored")
	}
	return []*output.Table{summary, partitions, output.List("NOTES", notes)}
}
