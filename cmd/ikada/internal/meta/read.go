package meta

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

// node is one in JSON output. Its field names are promises to scripts.
type node struct {
	Path string          `json:"path"`
	Data json.RawMessage `json:"data"`
}

func lsCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ls [PATH]",
		Short: "List the children of a path",
		Long:  "List the children of a path, one per line. The paths are:\n\n" + paths + "\n\nJSON: an array of names.",
		Example: `  ikada meta ls /brokers/ids
  ikada meta ls /consumers/billing/offsets`,
		Args: cobra.MaximumNArgs(1),
	}
	printer := output.AddTextFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		parent, err := read(ctx, c, pathOf(args), 1)
		if err != nil {
			return err
		}
		return printer.PrintLines(namesOf(parent), namesOf(parent))
	})
	return cmd
}

func getCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get PATH",
		Short: "Print the data at a path",
		Long: `Print the data at a path, which is JSON, or null for a path that only has children.
'ikada meta ls --help' lists the paths.

JSON: {path, data}.`,
		Example: `  ikada meta get /controller
  ikada meta get /brokers/topics/orders/partitions/0/state | jq .isr`,
		Args: cobra.ExactArgs(1),
	}
	printer := output.AddTextFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		found, err := read(ctx, c, pathOf(args), 0)
		if err != nil {
			return err
		}
		if printer.JSON() {
			return printer.Print(node{pathOf(args), found.Data})
		}
		return output.NewJSONEncoder(cmd.OutOrStdout()).Encode(found.Data)
	})
	return cmd
}

func treeCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tree [PATH]",
		Short: "Print a path and everything below it",
		Long:  "Print a path and everything below it, with the data.\n\nJSON: an array of {path, data}, parents first.",
		Example: `  ikada meta tree /brokers/topics/orders
  ikada meta tree --depth 2`,
		Args: cobra.MaximumNArgs(1),
	}
	depth := cmd.Flags().Uint8("depth", 0, "go only `N` levels below the path")
	printer := output.AddTextFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		at, levels := pathOf(args), admin.AllLevels
		if cmd.Flags().Changed("depth") {
			levels = int(*depth)
		}
		root, err := read(ctx, c, at, levels)
		if err != nil {
			return err
		}
		var nodes []node
		for path, n := range root.Walk(at) {
			nodes = append(nodes, node{path, n.Data})
		}
		return printer.PrintLines(nodes, draw([]string{label(at, root.Data)}, "", root))
	})
	return cmd
}

func label(name string, data json.RawMessage) string {
	return strings.TrimSpace(fmt.Sprintf("%s  %s", name, data))
}

// draw appends a line for each descendant.
func draw(lines []string, indent string, parent *admin.Node) []string {
	for i, child := range parent.Children {
		branch, below := "├── ", "│   "
		if i == len(parent.Children)-1 {
			branch, below = "└── ", "    "
		}
		lines = draw(append(lines, indent+branch+label(child.Name, child.Data)), indent+below, child)
	}
	return lines
}
