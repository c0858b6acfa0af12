package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
)

// election is one in JSON output. Its field names are promises to scripts.
type election struct {
	operations.Partition
	Leader *int32 `json:"leader"`
}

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
		how := kadm.ElectPreferredReplica
		if *unclean {
			how = kadm.ElectLiveReplica
		}
		results, err := c.Admin.ElectLeaders(ctx, how, chosen)
		if err != nil {
			return fmt.Errorf("cannot elect leaders: %w", err)
		}
		layout, err := c.Layout(ctx)
		if err != nil {
			return err
		}
		elections, table, errs := []election{}, output.NewTable("TOPIC", "PARTITION", "LEADER"), []error{}
		for _, p := range slices.SortedFunc(maps.Keys(layout), operations.Partition.Compare) {
			switch result, held := results[p.Topic][p.Index]; {
			case !held || errors.Is(result.Err, kerr.ElectionNotNeeded):
			case result.Err != nil:
				errs = append(errs, fmt.Errorf("cannot elect a leader for %s: %w", p, operations.BrokerError(result.Err, result.ErrMessage)))
			default:
				elections = append(elections, election{p, output.Known(layout[p].Leader)})
				table.Add(p.Topic, p.Index, output.Known(layout[p].Leader))
			}
		}
		return errors.Join(output.FirstErrors(errs), printer.Print(elections, table))
	})
	return cmd
}
