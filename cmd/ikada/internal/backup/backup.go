// Package backup has the `ikada backup` commands, and `ikada cluster restore`.
package backup

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations/backups"
)

// Command is `ikada backup`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Check the backup in the object store, or bring it up to date",
		Long: `Once cluster.remote.url names an object store, the cluster keeps a backup there by itself: the records,
the topics with their settings, the users, ACLs and quotas, and the groups' offsets.
'ikada cluster restore' brings it back.`,
		Example: `  ikada backup status
  ikada backup now
  ikada backup verify`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(statusCommand(cluster), nowCommand(cluster), verifyCommand(cluster), sweepCommand(cluster))
	return cmd
}

// addWait gives cmd the flag that bounds a wait for the store, and a check of its value.
func addWait(cmd *cobra.Command, usage string) *time.Duration {
	wait := cmd.Flags().Duration("wait", time.Hour, usage)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *wait < time.Second {
			return fmt.Errorf("--wait %s must be 1s or more", *wait)
		}
		return nil
	}
	return wait
}

func runnerOf(cmd *cobra.Command, c *client.Client, wait time.Duration) backups.Runner {
	return backups.Runner{Cluster: c.Cluster, Patience: wait, Repeat: client.Repeater(cmd)}
}

func nowCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "now",
		Short: "Back up everything that has been committed, and wait for that",
		Long: `Return once every record, offset and change of metadata that was committed before the command is in
the store. The exit status is 1 if any is not, as when a partition has no leader.

JSON: {store, partition_count}.`,
		Example: "  ikada backup now",
		Args:    cobra.NoArgs,
	}
	printer, wait := output.AddTextFlag(cmd), addWait(cmd, "how long to wait for the uploads")
	cluster.Handle(cmd, func(_ context.Context, c *client.Client, _ []string) error {
		run, err := runnerOf(cmd, c, *wait).BackUpNow()
		if err != nil {
			return err
		}
		return printer.PrintLines(run, []string{fmt.Sprintf("The backup in %s is up to date.", run.Store)})
	})
	return cmd
}

func sweepCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep",
		Short: "Delete the objects that nothing needs",
		Long: `List every partition's objects, and delete what interrupted uploads have left, and the deleted topics
whose time is up. The cluster does this by itself over time. Nothing that can be restored is touched.

JSON: {store, partition_count, purged}.`,
		Example: "  ikada backup sweep",
		Args:    cobra.NoArgs,
	}
	printer, wait := output.AddTextFlag(cmd), addWait(cmd, "how long to wait for the store")
	cluster.Handle(cmd, func(_ context.Context, c *client.Client, _ []string) error {
		run, err := runnerOf(cmd, c, *wait).Sweep()
		if err != nil {
			return err
		}
		return printer.PrintLines(run, []string{fmt.Sprintf("Swept %d partition(s) in %s, and removed %d deleted topic(s).", run.Partitions, run.Store, run.Purged)})
	})
	return cmd
}

func problemLines(problems []admin.Problem) (lines []string) {
	for _, problem := range problems {
		lines = append(lines, problem.What, "  what to do: "+problem.Advice)
	}
	return lines
}
