package topic

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/reassign"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/topics"
)

func alterCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter TOPIC",
		Short: "Add partitions to a topic, or change its replication factor",
		Long: `Add partitions to a topic, or change its replication factor. Settings are changed by
'ikada topic config'.

Partitions cannot be taken away, and after more are added a key may go to another
partition than the one that has its earlier records.

For a new replication factor the cluster chooses the brokers, across racks. The change is
refused if it would replace a reassignment in progress.
` + reassign.WaitHelp + `

JSON: for --partitions, {` + summaryFields + `}.
For --replication-factor, ` + reassign.PlanForm,
		Example: `  ikada topic alter orders --partitions 12
  ikada topic alter orders --replication-factor 3 --throttle 20MB`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Topics),
	}
	partitions := cmd.Flags().Int32P("partitions", "p", 0, "how many partitions the topic is to have in all")
	replicas := cmd.Flags().Int16P("replication-factor", "r", 0, "how many replicas each partition is to have")
	dryRun := cmd.Flags().Bool("dry-run", false, "check and show the change, but do not make it")
	printer := output.AddFlag(cmd)
	runner := reassign.AddFlags(cmd, printer)
	cmd.MarkFlagsOneRequired("partitions", "replication-factor")
	for _, other := range []string{"replication-factor", "throttle", "detach"} {
		cmd.MarkFlagsMutuallyExclusive("partitions", other)
	}
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		topic, err := topics.Find(ctx, c.Cluster, args[0])
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("replication-factor") {
			_, err := runner.PlanAndRun(ctx, c, admin.PlanRequest{Topic: topic.Name, ReplicationFactor: int(*replicas)}, !*dryRun)
			return err
		}
		grown, err := topics.AddPartitions(ctx, c.Cluster, topic, *partitions, *dryRun)
		if err != nil {
			return err
		}
		return printer.Print(grown, summaryTable(grown))
	})
	return cmd
}
