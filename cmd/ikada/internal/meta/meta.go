// Package meta has the `ikada meta` commands.
package meta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Command is `ikada meta`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "meta",
		Short: "Read the cluster's metadata by its ZooKeeper paths, or back it up",
		Long:  "Read the cluster's metadata by the paths that it had in ZooKeeper.\n\n" + paths,
		Example: `  ikada meta ls /brokers/ids
  ikada meta get /controller`,
	}
	cluster := client.AddFlags(cmd)
	for _, sub := range []*cobra.Command{lsCommand(cluster), getCommand(cluster), treeCommand(cluster), watchCommand(cluster)} {
		sub.ValidArgsFunction = completePath(cluster)
		cmd.AddCommand(sub)
	}
	cmd.AddCommand(backupCommand(cluster))
	return cmd
}

const paths = `    /admin/delete_topics/T                deletions that a broker has yet to confirm
    /admin/reassign_partitions            reassignments in progress
    /brokers/ids/N                        running brokers
    /brokers/topics/T                     the replicas of each partition
    /brokers/topics/T/partitions/P/state  leader, epochs and in-sync replicas
    /cluster/id
    /config/brokers/N                     overrides; the cluster's are under <default>
    /config/clients/C                     quotas
    /config/groups/G                      overrides; IDs are escaped as in a URL
    /config/ips/A                         quotas of addresses, which are escaped as in a URL
    /config/topics/T
    /config/users/U                       SCRAM mechanisms and quotas; names are escaped as in a URL
    /config/users/U/clients/C
    /consumers/G/ids/MEMBER               from the coordinators; IDs are escaped as in a URL
    /consumers/G/offsets/T/P
    /consumers/G/owners/T/P
    /controller
    /controller_epoch
    /links/L                              a link's source and selection, but never its login
    /links/L/topics/T                     the topics that it mirrors or has mirrored`

// pathOf reads the arguments [PATH].
func pathOf(args []string) string {
	steps := strings.FieldsFunc(strings.TrimSpace(strings.Join(args, "")), func(r rune) bool { return r == '/' })
	return "/" + strings.Join(steps, "/")
}

// read names the first step of a path that does not exist.
func read(ctx context.Context, c *client.Client, at string, depth int) (*admin.Node, error) {
	if strings.HasPrefix(at, "/consumers") || at == "/" && depth == admin.AllLevels { // These come from the coordinators.
		c.AwaitFencing(ctx)
	}
	node, err := c.Ikada.Meta(ctx, at, depth)
	if !errors.Is(err, admin.ErrNoNode) {
		return node, err
	}
	for parent := "/"; ; {
		step, _, deeper := strings.Cut(strings.TrimPrefix(at[len(parent):], "/"), "/")
		names, failed := childNames(ctx, c, parent)
		near, found := operations.NearName(step, names)
		switch {
		case failed == nil && deeper && slices.Contains(names, step):
			parent = strings.TrimSuffix(parent, "/") + "/" + step
		case found && near != step:
			return nil, fmt.Errorf("%w; did you mean %q?", err, path.Join(parent, near))
		default:
			return nil, fmt.Errorf("%w; 'ikada meta ls %s' shows what there is", err, parent)
		}
	}
}

func childNames(ctx context.Context, c *client.Client, parent string) ([]string, error) {
	node, err := c.Ikada.Meta(ctx, parent, 1)
	if err != nil {
		return nil, err
	}
	return namesOf(node), nil
}

func namesOf(parent *admin.Node) []string {
	names := []string{}
	for _, child := range parent.Children {
		names = append(names, child.Name)
	}
	return names
}

func completePath(cluster *client.Flags) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		parent, _ := path.Split(cmp.Or(prefix, "/"))
		offers := cluster.Offer(cmd, prefix, func(ctx context.Context, c *client.Client) ([]string, error) {
			names, err := childNames(ctx, c, parent)
			for i, name := range names {
				names[i] = parent + name
			}
			return names, err
		})
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}
