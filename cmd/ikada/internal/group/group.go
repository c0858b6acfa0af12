// Package group has the `ikada group` commands.
package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/settings"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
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
	cmd.AddCommand(listCommand(cluster), describeCommand(cluster), seekCommand(cluster), deleteCommand(cluster))
	cmd.AddCommand(settings.Group(cluster))
	return cmd
}

// summary is a group in JSON output. Its field names are promises to scripts.
type summary struct {
	Name         string `json:"name"`
	Type         string `json:"type"`
	ProtocolType string `json:"protocol_type"`
	State        string `json:"state"`
	Coordinator  int32  `json:"coordinator"`
}

const summaryFields = "name, type, protocol_type, state, coordinator"

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List groups",
		Long: `List groups by name. The type is the group protocol: classic, consumer, share or streams.

JSON: an array of {` + summaryFields + `}.`,
		Example: `  ikada group list
  ikada group list -o json | jq -r '.[] | select(.state == "Empty") | .name'`,
		Args: cobra.NoArgs,
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		groups, err := c.ListGroups(ctx)
		if err != nil {
			return fmt.Errorf("cannot list groups: %w", err)
		}
		summaries, table := []summary{}, output.NewTable("GROUP", "TYPE", "STATE", "COORDINATOR")
		for _, g := range groups.Sorted() {
			s := summary{g.Group, admin.TypeOf(g), g.ProtocolType, g.State, g.Coordinator}
			summaries = append(summaries, s)
			table.Add(s.Name, s.Type, s.State, s.Coordinator)
		}
		return printer.Print(summaries, table)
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
		deleted, err := deleteGroups(ctx, c, slices.Compact(slices.Sorted(slices.Values(args))))
		if deleted == nil {
			return err
		}
		return errors.Join(err, printer.PrintDeleted(deleted))
	})
	return cmd
}

func deleteGroups(ctx context.Context, c *client.Client, names []string) (deleted []string, err error) {
	for _, name := range names {
		g, err := lookUpExisting(ctx, c, name)
		if err = cmp.Or(err, g.requireIdle("delete it")); err != nil {
			return nil, err
		}
	}
	responses, err := c.Admin.DeleteGroups(ctx, names...)
	for _, response := range responses.Sorted() {
		if response.Err == nil {
			deleted = append(deleted, response.Group)
			continue
		}
		err = errors.Join(err, fmt.Errorf("cannot delete group %q: %w", response.Group, operations.BrokerError(response.Err, response.ErrMessage)))
	}
	return deleted, err
}
