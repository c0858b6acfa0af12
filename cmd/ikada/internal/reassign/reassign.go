// Package reassign has the `ikada reassign` commands. Its Runner starts reassignments and waits for
// them on behalf of every command that moves replicas.
package reassign

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
)

// Command is `ikada reassign`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reassign",
		Short: "Move partitions to chosen brokers, and list or cancel reassignments",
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
		Short: "Print the replica assignments of topics, as a file to edit",
		Long: `Print the replica assignments of topics in the form that 'ikada reassign start' takes. Edit
the output to move partitions, or keep it so that you can undo a reassignment. For a
partition that is being reassigned, the target replicas are printed.`,
		Example:           `  ikada reassign export orders payments > before.json`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Topics),
	}
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		t, err := clusterops.ReadTargets(ctx, c.Cluster)
		if err != nil {
			return err
		}
		named := map[string]bool{}
		for _, name := range args {
			if named[name] = true; t.Of(operations.Partition{Topic: name}) == nil {
				return c.Missing(ctx, operations.Topics, name)
			}
		}
		return writeFile(cmd.OutOrStdout(), t, slices.DeleteFunc(t.Partitions(), func(p operations.Partition) bool { return !named[p.Topic] }))
	})
	return cmd
}

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the reassignments in progress",
		Long: `List the reassignments in progress, whoever started them. The throttle shown is the one
given with --throttle; Kafka's throttle settings apply in addition.

JSON: an array of {` + progressFields + `}.
The throttle is in bytes per second, or 0. waits_for lists the brokers that a reassignment
needs, and that are down or do not answer; a size that they would have told is 0.`,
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
		moving, table := Describe(status)
		return printer.Print(moving, table)
	})
	return cmd
}
