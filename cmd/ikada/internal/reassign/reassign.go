package reassign

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

// Command is `ikada reassign`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reassign",
		Short: "Move partitions to chosen brokers, and list or cancel moves",
		Example: `  ikada reassign export orders > moves.json
  ikada reassign start moves.json --throttle 20MB
  ikada reassign list`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(exportCommand(cluster), startCommand(cluster), listCommand(cluster), cancelCommand(cluster))
	return cmd
}

func exportCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export TOPIC...",
		Short: "Print where topics' partitions are, as a file to edit",
		Long: `Print where topics' partitions are, in the form that 'ikada reassign start' takes: to edit,
or to keep as a way back. A partition that is moving is given where it is going.`,
		Example:           `  ikada reassign export orders payments > before.json`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cluster.Complete(client.Topics),
	}
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		t, err := readTargets(ctx, c)
		if err != nil {
			return err
		}
		named := map[string]bool{}
		for _, name := range args {
			if named[name] = true; t.of(client.Partition{Topic: name}) == nil {
				return c.Missing(ctx, client.Topics, name)
			}
		}
		return writeFile(cmd.OutOrStdout(), t, slices.DeleteFunc(t.partitions(), func(p client.Partition) bool { return !named[p.Topic] }))
	})
	return cmd
}

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the moves in progress",
		Long: `List the moves in progress, whoever started them. The throttle is the move's own; Kafka's
throttle settings apply besides.

JSON: an array of {` + ProgressFields + `}.
The throttle is in bytes per second, or 0.`,
		Example: `  ikada reassign list
  ikada reassign list -o json | jq length`,
		Args: cobra.NoArgs,
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		status, err := c.Ikada.Status(ctx)
		if err != nil {
			return err
		}
		moving, table := Describe(status.Reassigning)
		return printer.Print(moving, table)
	})
	return cmd
}
