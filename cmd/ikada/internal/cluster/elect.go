package cluster

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
)

// Elect is `ikada elect`.
func Elect() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "elect [TOPIC]",
		Short: "Elect preferred leaders, or any leader for an offline partition",
		Long: `Make each partition's first replica its leader, in one topic or in all. That replica must
be running and in sync; nothing is lost.

With --unclean, the command instead acts on partitions that have no leader, and elects the
running replica with the longest log. Acknowledged records that only a missing replica has
are then lost for good. This is also how you accept the loss of records when no complete
replica of a partition is left.

JSON: an array of {topic, partition, leader}, one for each partition that got a new leader.`,
		Example: `  ikada elect
  ikada elect orders --partition 3 --unclean`,
		Args: cobra.MaximumNArgs(1),
	}
	cluster := client.AddFlags(cmd)
	cmd.ValidArgsFunction = cluster.Complete(operations.Topics)
	partitions := cmd.Flags().Int32SliceP("partition", "p", nil, "only these `PARTITIONS` of the topic")
	unclean := cmd.Flags().Bool("unclean", false, "elect a replica that may lack acknowledged records, where there is no leader")
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		chosen, err := c.Choose(ctx, args, *partitions)
		if err != nil {
			return err
		}
		elections, refusals, err := clusterops.Elect(ctx, c.Cluster, chosen, *unclean)
		if err != nil {
			return err
		}
		table := output.NewTable("TOPIC", "PARTITION", "LEADER")
		for _, e := range elections {
			table.Add(e.Topic, e.Index, e.Leader)
		}
		return errors.Join(output.FirstErrors(refusals), printer.Print(elections, table))
	})
	return cmd
}
