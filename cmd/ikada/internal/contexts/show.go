package contexts

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/contextfile"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

const jsonForm = `{name, current, settings}. settings has the context's flags by their names, and
cluster-id. A stored password is there as "[hidden]".`

const hidden = "[hidden]"

// shown is a context without its secrets. Its field names are promises to scripts.
type shown struct {
	Name     string            `json:"name"`
	Current  bool              `json:"current"`
	Settings map[string]string `json:"settings"`
}

func show(file contextfile.File, name string) shown {
	result := shown{name, name == file.Current, map[string]string{}}
	for key, value := range file.Contexts[name] {
		if address, _, hasQuery := strings.Cut(value, "?"); key == contextfile.TokenURLKey && hasQuery {
			value = address + "?" + hidden
		} else if key == contextfile.PasswordKey {
			value = hidden
		}
		result.Settings[key] = value
	}
	return result
}

func (s shown) print(printer output.Printer) error {
	table := output.NewTable("SETTING", "VALUE")
	table.Add("name", s.Name)
	for _, key := range contextfile.Keys {
		if value, given := s.Settings[key]; given {
			table.Add(key, value)
		}
	}
	return printer.Print(s, table)
}

func showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "show [NAME]",
		Short:             "Show a context, without its secrets",
		Long:              "Show a context. Without NAME, it is the one that commands in this shell use.\n\nJSON: " + jsonForm,
		Example:           "  ikada context show",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: client.CompleteContext,
	}
	printer := output.AddFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := contextfile.Load()
		if err != nil {
			return err
		}
		if len(args) == 0 {
			choice, err := client.Choose()
			if choice.Name == "" || err != nil {
				return cmp.Or(err, choice.Overruled, errors.New("no context applies; name one, or choose one with 'ikada context use'"))
			}
			args = []string{choice.Name}
		}
		if _, err := file.Get(args[0]); err != nil {
			return err
		}
		return show(file, args[0]).print(printer)
	}
	return cmd
}

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the contexts",
		Long:    "List the contexts by name. The command warns if a variable overrules the current one.\n\nJSON: an array of " + jsonForm,
		Example: "  ikada context list",
		Args:    cobra.NoArgs,
	}
	printer := output.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := contextfile.Load()
		if err != nil {
			return err
		}
		result, table := []shown{}, output.NewTable("NAME", "CURRENT", "ADDRESS", "USER", "CLUSTER-ID")
		for _, name := range file.Names() {
			s, mark := show(file, name), ""
			if result = append(result, s); s.Current {
				mark = "yes"
			}
			address := cmp.Or(s.Settings[contextfile.BootstrapKey], s.Settings[contextfile.CommandConfigKey])
			table.Add(name, mark, address, s.Settings["user"], s.Settings[contextfile.ClusterIDKey])
		}
		err = printer.Print(result, table)
		output.Report(cmd.ErrOrStderr(), overruled(file))
		return err
	}
	return cmd
}
