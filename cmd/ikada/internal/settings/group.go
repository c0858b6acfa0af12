package settings

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/settings"
)

// groupSetting matches KEY=VALUE for the keys of groups, and for most misspellings of them.
var groupSetting = regexp.MustCompile(`^\s*(group\.)?(consumer|share|streams|errors\.deadletterqueue)\.[a-z.]+\s*=`)

// Group is `ikada group config`.
func Group(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config [GROUP [KEY[=VALUE]]...]",
		Short: "Show or change a group's settings",
		Long: `Show or change the settings of a consumer, share or Streams group. The group need not
exist yet, and keeps its overrides when it is deleted. A classic group ignores them. The
command warns if the group does not exist, or if its dead-letter topic cannot be used.

Without GROUP it lists the groups that have overrides, in JSON as an array of {name}. What
follows is about the arguments after GROUP.`,
		Example: `  ikada group config
  ikada group config jobs --all
  ikada group config jobs share.auto.offset.reset=earliest share.delivery.count.limit=3
  ikada group config billing --unset consumer.session.timeout.ms`,
		ValidArgsFunction: cluster.Complete(operations.Groups),
	}
	printer := output.AddFlag(cmd)
	withGroup := withSettingsAndPrinter(cmd, printer, cluster, 1, findGroup).RunE
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return withGroup(cmd, args)
		}
		if cmd.Flags().Changed("unset") || cmd.Flags().Changed("all") {
			return errors.New("--unset and --all need a GROUP")
		}
		return cluster.Run(cmd.Context(), func(ctx context.Context, c *client.Client) error { return listConfiguredGroups(ctx, c, printer) })
	}
	return cmd
}

// findGroup takes a name that looks like a setting only if such a group exists or has overrides.
func findGroup(ctx context.Context, c *client.Client, args []string) (resource, error) {
	name := args[0]
	target := resource{Resource: settings.Group(c.Cluster, name)}
	if groupSetting.MatchString(name) && len(groupOverrides(ctx, c, name)) == 0 && describeError(ctx, c, name) != nil {
		return target, fmt.Errorf("%q is a setting, and the group's name must come first: ikada group config GROUP %[1]s", name)
	}
	target.warnings = func(ctx context.Context, inForce settings.InForce) error {
		unusable := checkDeadLetterTopic(ctx, c, inForce.Value(config.DeadLetterTopicKey))
		if errors.Is(describeError(ctx, c, name), kerr.GroupIDNotFound) {
			return errors.Join(fmt.Errorf("group %q does not exist yet; its settings apply once it does", name), unusable)
		}
		return unusable
	}
	return target, nil
}

// describeError is the error of describing a group. It gives up early, since settings do not need the coordinator.
func describeError(ctx context.Context, c *client.Client, name string) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout/3)
	defer cancel()
	return c.Ikada.Groups(ctx, name)[name].Err
}

// groupOverrides returns the keys that a group overrides, in order, or none if they cannot be read.
func groupOverrides(ctx context.Context, c *client.Client, name string) []string {
	target := settings.Group(c.Cluster, name)
	inForce, _ := target.Read(ctx)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(inForce)), func(key string) bool { return !target.Overrides(inForce[key]) })
}

func listConfiguredGroups(ctx context.Context, c *client.Client, printer output.Printer) error {
	request := kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kmsg.ConfigResourceTypeGroupConfig)}}
	response, err := request.RequestWith(ctx, c.Client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("cannot list the groups that have settings: %w", err)
	}
	type group struct {
		Name string `json:"name"`
	}
	groups, table := []group{}, output.NewTable("GROUP")
	for _, r := range response.ConfigResources {
		groups = append(groups, group{r.Name})
	}
	slices.SortFunc(groups, func(a, b group) int { return strings.Compare(a.Name, b.Name) })
	for _, g := range groups {
		table.Add(g.Name)
	}
	return printer.Print(groups, table)
}
