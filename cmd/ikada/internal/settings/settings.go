// Package settings has the `config` command of topics, groups, brokers and the cluster, and the command for a
// broker's log levels.
package settings

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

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

// complete makes cmd show and change the settings of what find gives for its first few arguments.
func complete(cmd *cobra.Command, cluster *client.Flags, few int, find finder) *cobra.Command {
	return completeWith(cmd, output.AddFlag(cmd), cluster, few, find)
}

// finder gives the resource that a command's arguments name.
type finder func(context.Context, *client.Client, []string) (resource, error)

// completeWith is complete for a command that already has its printer.
func completeWith(cmd *cobra.Command, printer output.Printer, cluster *client.Flags, few int, find finder) *cobra.Command {
	if cmd.Name() == "config" {
		cmd.Long += "\n\n" + usage
	}
	cmd.Args = cobra.MinimumNArgs(few)
	unset := cmd.Flags().StringSlice("unset", nil, "drop the overrides of these `KEYS`")
	all := cmd.Flags().Bool("all", false, "show every setting")
	completeOwner := cmd.ValidArgsFunction
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) < few {
			return completeOwner(cmd, args, prefix)
		}
		keys := cluster.Offer(cmd, prefix, func(ctx context.Context, c *client.Client) ([]string, error) {
			o, err := find(ctx, c, args)
			if err != nil {
				return nil, err
			}
			inForce, err := o.Read(ctx)
			return slices.Sorted(maps.Keys(inForce)), err
		})
		return keys, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		o, err := find(ctx, c, args)
		if err != nil {
			return err
		}
		asked := parseRequest(args[few:], *unset)
		inForce, err := asked.apply(ctx, o, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if o.warnings != nil {
			output.Report(cmd.ErrOrStderr(), o.warnings(ctx, inForce))
		}
		result, table := []settings.Setting{}, output.NewTable("SETTING", "VALUE", "SOURCE")
		for _, key := range slices.Sorted(maps.Keys(inForce)) {
			config := inForce[key]
			overridden := o.Overrides(config) && (len(asked.shown) == 0 || len(asked.edits) > 0)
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

// request is what the arguments ask for.
type request struct {
	edits []settings.Edit
	// shown are the keys to show even if they are not overridden.
	shown []string
}

func parseRequest(args, unset []string) (r request) {
	for _, arg := range args {
		key, value, isEdit := strings.Cut(arg, "=")
		if key = strings.TrimSpace(key); isEdit {
			r.edits = append(r.edits, settings.Edit{Name: key, Value: &value})
		} else {
			r.shown = append(r.shown, key)
		}
	}
	for _, key := range unset {
		key = strings.TrimSpace(key)
		r.edits, r.shown = append(r.edits, settings.Edit{Name: key}), append(r.shown, key)
	}
	return r
}

// changeable is the part of a resource that a request uses.
type changeable interface {
	Read(context.Context) (settings.InForce, error)
	CheckName(settings.InForce, string) error
	Change(context.Context, settings.InForce, []settings.Edit) (after settings.InForce, unread, err error)
}

// apply returns the settings in force afterwards.
func (r request) apply(ctx context.Context, o changeable, warnings io.Writer) (settings.InForce, error) {
	inForce, err := o.Read(ctx)
	if err != nil {
		return nil, err
	}
	for _, key := range r.shown {
		if err := o.CheckName(inForce, key); err != nil {
			return nil, fmt.Errorf("%w\n--all shows the settings that it has", err)
		}
	}
	if len(r.edits) == 0 {
		return inForce, nil
	}
	inForce, unread, err := o.Change(ctx, inForce, r.edits)
	if unread != nil {
		output.Report(warnings, client.ExplainClosed(unread))
	}
	return inForce, err
}
