package backup

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

func statusCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the store, the backup's lag and problems, and the deleted topics",
		Long: `Show how far the backup lags, which deleted topics can still be restored, and which topics still need
an earlier store. LAG is the age of the oldest thing that a restore may not bring back. An idle cluster
takes no snapshots, so an old one is no fault. KEYS has the IDs of the keys that open the newest one.

JSON: {store, active, interval_seconds, snapshot_ms, keys, lag_seconds, slowest, behind, failures,
failure, problems, opted_out, deleted, restoring, other_stores, set_aside}. deleted is an array of {name, id,
partition_count, deleted_ms, until_ms}, and the last three are arrays of {topic, partition_count, store,
until_ms}.`,
		Example: "  ikada backup status",
		Args:    cobra.NoArgs,
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		status, err := c.Ikada.BackupStatus(ctx)
		if err != nil {
			return err
		}
		if status.Store == "" && len(status.Problems)+len(status.Restoring)+len(status.OtherStores) == 0 {
			return printer.PrintLines(status, []string{"The cluster has no backup; cluster.remote.url names a store for one."})
		}
		return printer.Print(status, statusTables(status)...)
	})
	return cmd
}

func statusTables(status admin.BackupStatus) []*output.Table {
	summary := output.NewTable("STORE", "STATE", "SNAPSHOT-AGE", "LAG", "PARTITIONS-BEHIND", "FAILURES", "KEYS")
	state, age, lag := "off", "", ""
	if status.Active {
		state, lag = "ok", time.Duration(status.LagSeconds*float64(time.Second)).Round(100*time.Millisecond).String()
	}
	if len(status.Problems) > 0 {
		state = "unhealthy"
	}
	if status.SnapshotAt != 0 {
		age = max(time.Since(time.UnixMilli(status.SnapshotAt)), 0).Round(time.Second).String()
	}
	summary.Add(status.Store, state, age, lag, status.Behind, status.Failures, strings.Join(status.Keys, ","))

	deleted := output.NewTable("DELETED-TOPIC", "ID", "PARTITIONS", "DELETED", "KEPT-UNTIL")
	for _, d := range status.Deleted {
		deleted.Add(cmp.Or(d.Name, "(unknown)"), d.ID, d.Partitions, output.Time(&d.DeletedAt), output.Time(&d.Until))
	}
	restoring := output.NewTable("RESTORING-TOPIC", "PARTITIONS")
	for _, t := range status.Restoring {
		restoring.Add(t.Topic, t.Partitions)
	}
	others := output.NewTable("TOPIC", "PARTITIONS", "STILL-NEEDS")
	for _, t := range status.OtherStores {
		others.Add(t.Topic, t.Partitions, t.Store)
	}
	setAside := output.NewTable("TOPIC", "COPIES-SET-ASIDE", "KEPT-UNTIL")
	for _, t := range status.SetAside {
		setAside.Add(t.Topic, t.Partitions, output.Time(&t.Until))
	}
	return []*output.Table{
		summary, deleted, restoring, others, setAside, output.List("NOT BACKED UP", status.OptedOut), output.List("PROBLEMS", problemLines(status.Problems)),
	}
}
