// Package settings has the `config` command of topics, groups, brokers and the cluster, and the command for a
// broker's log levels.
package settings

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations/settings"
)

const usage = `With no argument the command shows the overrides. KEY shows the value in force,
KEY=VALUE overrides it, and --unset drops an override. The changes are made together or
not at all, and take effect without a restart. A setting whose name ends in .ms or .bytes
also takes a unit, as in 7d, 90min or 1GiB, and a retention also takes forever.

JSON: an array of {name, value, source}, by name. The source is topic, group, broker or
cluster for an override, static for the broker's file, environment or flags, or default.`

// withSettings makes cmd show and change the settings of a resource. Its first nameArgs arguments name that, for find.
func withSettings(cmd *cobra.Command, cluster *client.Flags, nameArgs int, find finder) *cobra.Command {
	return withSettingsAndPrinter(cmd, output.AddFlag(cmd), cluster, nameArgs, find)
}

// finder gives the resource that a command's arguments name.
type finder func(context.Context, *client.Client, []string) (resource, error)

// withSettingsAndPrinter is withSettings for a command that already has its printer.
func withSettingsAndPrinter(cmd *cobra.Command, printer output.Printer, cluster *client.Flags, nameArgs int, find finder) *cobra.Command {
	if cmd.Name() == "config" {
		cmd.Long += "\n\n" + usage
	}
	cmd.Args = cobra.MinimumNArgs(nameArgs)
	unset := cmd.Flags().StringSlice("unset", nil, "drop the overrides of these `KEYS`")
	all := cmd.Flags().Bool("all", false, "show every setting")
	completeOwner := cmd.ValidArgsFunction
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) < nameArgs {
			return completeOwner(cmd, args, prefix)
		}
		keys := cluster.Offer(cmd, prefix, func(ctx context.Context, c *client.Client) ([]string, error) {
			target, err := find(ctx, c, args)
			if err != nil {
				return nil, err
			}
			inForce, err := target.Read(ctx)
			return slices.Sorted(maps.Keys(inForce)), err
		})
		return keys, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		target, err := find(ctx, c, args)
		if err != nil {
			return err
		}
		asked := parseRequest(args[nameArgs:], *unset)
		inForce, err := asked.apply(ctx, target, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if target.warnings != nil {
			output.Report(cmd.ErrOrStderr(), target.warnings(ctx, inForce))
		}
		result, table := []settings.Setting{}, output.NewTable("SETTING", "VALUE", "SOURCE")
		for _, key := range slices.Sorted(maps.Keys(inForce)) {
			config := inForce[key]
			overridden := target.Overrides(config) && (len(asked.shown) == 0 || len(asked.edits) > 0)
			if *all || overridden || slices.Contains(asked.shown, key) {
				setting := settings.SettingOf(config)
				result = append(result, setting)
				table.Add(key, setting.Value, setting.Source)
			}
		}
		return printer.Print(result, table)
	})
	return cmd
}
