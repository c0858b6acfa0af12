package topic

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/topics"
)

func deleteCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete TOPIC...",
		Short: "Delete topics and their records",
		Long: `Delete topics and their records. Only a backup in an object store keeps them for a time.
If one of the topics does not exist, none is deleted.

JSON: an array of {name}, one for each topic that was deleted.`,
		Example: `  ikada topic delete orders
  ikada topic delete scratch-1 scratch-2`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Topics),
	}
	internal := cmd.Flags().Bool("internal", false, "allow an internal topic, such as __consumer_offsets with the offsets of every group")
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		var found []topics.Found
		for _, name := range slices.Compact(slices.Sorted(slices.Values(args))) {
			topic, err := topics.Find(ctx, c.Cluster, name)
			if err != nil {
				return err
			}
			found = append(found, topic)
		}
		deleted, err := topics.Delete(ctx, c.Cluster, *internal, found...)
		if errors.Is(err, topics.ErrInternal) {
			return fmt.Errorf("%w; add --internal if that is to be lost", err)
		}
		return errors.Join(err, printer.PrintDeleted(deleted))
	})
	return cmd
}
