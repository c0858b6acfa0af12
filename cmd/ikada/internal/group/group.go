// Package group has the `ikada group` commands.
package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/settings"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/groups"
)

// Command is `ikada group`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "group",
		Short: "List, describe, rewind and delete consumer, share and Streams groups",
		Example: `  ikada group describe billing
  ikada group seek billing --to 2h --dry-run`,
	}
	cluster := client.AddFlags(cmd)
	cluster.UsesCoordinators = true
	cmd.AddCommand(listCommand(cluster), describeCommand(cluster), seekCommand(cluster), offsetsCommand(cluster), deleteCommand(cluster))
	cmd.AddCommand(settings.Group(cluster))
	return cmd
}

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List groups with their lag",
		Long: `List groups by name. The type is the group protocol: classic, consumer, share or streams.
If a broker cannot be reached, the command lists the groups of the others, and then fails.

` + lagHelp + `

JSON: an array of {` + summaryFields + `}.
` + summaryHelp,
		Example: `  ikada group list
  ikada group list -o json | jq -r '.[] | select(.state == "Empty") | .name'`,
		Args: cobra.NoArgs,
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		listed, err := c.ListGroups(ctx)
		if split, partial := errors.AsType[*kadm.ShardErrors](err); partial && len(listed) > 0 {
			err = errors.Join(groups.Unlisted(split)...)
		} else if err != nil {
			return fmt.Errorf("cannot list groups: %w", err)
		}
		summaries, warnings := groups.Summarize(ctx, c.Cluster, listed, "")
		output.Report(cmd.ErrOrStderr(), errors.Join(warnings...))
		table := output.NewTable("GROUP", "TYPE", "STATE", "COORDINATOR", "MEMBERS", "LAG", "WAITED", "TREND")
		for _, s := range summaries {
			table.Add(s.Name, s.Type, s.State, s.Coordinator, membersCell(s), lagCell(s), waitCell(s.Wait), trendCell(s.Trend))
		}
		return errors.Join(printer.Print(summaries, table), err)
	})
	return cmd
}

func deleteCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete GROUP...",
		Short: "Delete groups and their committed offsets",
		Long: `Delete groups and their committed offsets. If one of the groups does not exist or
still has members, none is deleted.

JSON: an array of {name}, one for each group that was deleted.`,
		Example:           `  ikada group delete billing`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Groups),
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		deleted, err := groups.Delete(ctx, c.Cluster, args...)
		if deleted == nil {
			return err
		}
		return errors.Join(err, printer.PrintDeleted(deleted))
	})
	return cmd
}
