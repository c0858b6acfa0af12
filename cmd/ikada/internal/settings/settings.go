// Package settings has the `config` command of topics, groups, brokers and the cluster, and the command for a
// broker's log levels.
package settings

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
)

const usage = `With no argument the command shows the overrides. KEY shows the value in force,
KEY=VALUE overrides it, and --unset drops an override. The changes are made together or
not at all, and take effect without a restart.

JSON: an array of {name, value, source}, by name. The source is topic, group, broker or
cluster for an override, static for the broker's file, environment or flags, or default.`

// setting is one in JSON output. Its field names are promises to scripts.
type setting struct {
	Name   string  `json:"name"`
	Value  *string `json:"value"`
	Source string  `json:"source"`
}

var sourceNames = map[kmsg.ConfigSource]string{
	kmsg.ConfigSourceDynamicTopicConfig: "topic", kmsg.ConfigSourceDynamicBrokerConfig: "broker",
	kmsg.ConfigSourceDynamicDefaultBrokerConfig: "cluster", kmsg.ConfigSourceStaticBrokerConfig: "static",
	kmsg.ConfigSourceDefaultConfig: "default", kmsg.ConfigSourceGroupConfig: "group", kmsg.ConfigSourceDynamicBrokerLoggerConfig: "logger",
}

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
			inForce, err := o.read(ctx)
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
		result, table := []setting{}, output.NewTable("SETTING", "VALUE", "SOURCE")
		for _, key := range slices.Sorted(maps.Keys(inForce)) {
			config := inForce[key]
			overridden := o.overrides(config) && (len(asked.shown) == 0 || len(asked.edits) > 0)
			if *all || overridden || slices.Contains(asked.shown, key) {
				result = append(result, setting{key, config.Value, sourceNames[config.Source]})
				table.Add(key, config.Value, sourceNames[config.Source])
			}
		}
		return printer.Print(result, table)
	})
	return cmd
}

// request is what the arguments ask for.
type request struct {
	edits []kadm.AlterConfig
	// shown are the keys to show even if they are not overridden.
	shown []string
}

func parseRequest(args, unset []string) (r request) {
	for _, arg := range args {
		key, value, isEdit := strings.Cut(arg, "=")
		if key = strings.TrimSpace(key); isEdit {
			r.edits = append(r.edits, kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: &value})
		} else {
			r.shown = append(r.shown, key)
		}
	}
	for _, key := range unset {
		key = strings.TrimSpace(key)
		r.edits, r.shown = append(r.edits, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key}), append(r.shown, key)
	}
	return r
}

// apply returns the settings in force afterwards. If they are changed but cannot be read back, it warns, and returns
// the values that it has set.
func (r request) apply(ctx context.Context, o resource, warnings io.Writer) (map[string]kadm.Config, error) {
	inForce, err := o.read(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.check(o, inForce); err != nil {
		return nil, err
	}
	if len(r.edits) == 0 {
		return inForce, nil
	}
	responses, err := o.alter(ctx, r.edits)
	for _, response := range responses {
		err = cmp.Or(err, operations.BrokerError(response.Err, response.ErrMessage))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot change the settings of %s: %w", o.name, err)
	}
	if inForce, err = o.read(ctx); err == nil {
		return inForce, nil
	}
	output.Report(warnings, fmt.Errorf("the settings of %s are changed, but cannot be read back\n%w", o.name, client.ExplainClosed(err)))
	sent := map[string]kadm.Config{}
	for _, edit := range r.edits {
		if edit.Op == kadm.SetConfig {
			sent[edit.Name] = kadm.Config{Key: edit.Name, Value: edit.Value, Source: o.source}
		}
	}
	return sent, nil
}

// check validates the keys to unset, because a broker would take a mistyped one for an override that
// is already gone.
func (r request) check(o resource, inForce map[string]kadm.Config) error {
	for _, key := range r.shown {
		if _, known := inForce[key]; known {
			continue
		}
		if near, found := operations.NearName(key, slices.Sorted(maps.Keys(inForce))); found {
			return fmt.Errorf("%s has no setting %q; did you mean %q?", o.name, key, near)
		}
		return fmt.Errorf("%s has no setting %q; --all shows those that it has", o.name, key)
	}
	for _, edit := range r.edits {
		if config := inForce[edit.Name]; edit.Op == kadm.DeleteConfig && config.Source == o.source && !o.overrides(config) {
			return fmt.Errorf("%s overrides %s as %s; unset that", o.name, edit.Name, config.Synonyms[0].Key)
		}
	}
	return nil
}
