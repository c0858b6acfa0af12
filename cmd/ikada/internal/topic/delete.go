package topic

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/operations"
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
		names := slices.Compact(slices.Sorted(slices.Values(args)))
		for _, name := range names {
			topic, err := c.Topic(ctx, name)
			if err != nil {
				return err
			}
			if name == internaltopic.Audit {
				return fmt.Errorf("topic %q holds the audit trail, so no client can delete it", name)
			}
			if topic.IsInternal && !*internal {
				return fmt.Errorf("topic %q holds the cluster's own state; add --internal if that is to be lost", name)
			}
		}
		responses, err := c.Admin.DeleteTopics(ctx, names...)
		if err != nil {
			return err
		}
		var deleted []string
		var errs []error
		for _, response := range responses.Sorted() {
			if response.Err != nil {
				errs = append(errs, fmt.Errorf("cannot delete topic %q: %w", response.Topic, operations.BrokerError(response.Err, response.ErrMessage)))
			} else {
				deleted = append(deleted, response.Topic)
			}
		}
		return errors.Join(append(errs, printer.PrintDeleted(deleted))...)
	})
	return cmd
}
