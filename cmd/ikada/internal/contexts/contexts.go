// Package contexts has the `ikada context` commands, which keep the connection flags of clusters under names.
package contexts

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/contextfile"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/config"
)

// Command is `ikada context`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "context",
		Short: "Keep the addresses and credentials of clusters under names",
		Example: `  ikada context set staging -b staging1:9092
  ikada topic list --context staging
  ikada context use staging`,
	}
	cmd.AddCommand(setCommand(), useCommand(), listCommand(), showCommand(), deleteCommand())
	return cmd
}

const noContext = "no context is current, so a command that names no cluster uses " + config.DefaultAddress

func useCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "use [NAME]",
		Short: "Choose the context of the commands that name no cluster",
		Long: `Make a context the current one, in all of your shells and scripts. It applies to each command
that names no cluster with a flag or a variable. To choose one for a single shell, set the
variable IKADA_CONTEXT instead.`,
		Example: `  ikada context use staging
  ikada context use --none`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: client.CompleteContext,
	}
	none := cmd.Flags().Bool("none", false, "have no current context")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *none == (len(args) == 1) {
			return errors.New("give either the name of a context or --none")
		}
		file, err := contextfile.Change(cmd.Context(), func(f *contextfile.File) (err error) {
			if f.Current = ""; !*none {
				f.Current = args[0]
				_, err = f.Get(f.Current)
			}
			return err
		})
		if err != nil {
			return err
		}
		result := fmt.Sprintf("the current context is %q", file.Current)
		if *none {
			result = noContext
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), result)
		output.Report(cmd.ErrOrStderr(), overruled(file))
		return err
	}
	return cmd
}

// overruled says why commands in this shell do not follow the file's current context, or is nil if they do.
func overruled(file contextfile.File) error {
	choice, err := client.Choose()
	if err == nil && choice.Name != "" && choice.Name != file.Current {
		return fmt.Errorf("$%s is set, so commands in this shell use the context %q", config.ContextVariable, choice.Name)
	}
	return errors.Join(err, choice.Overruled)
}

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete NAME...",
		Short: "Forget contexts",
		Long: `Forget contexts, and the passwords that they store. The files that they name stay. If one of
the contexts does not exist, none is deleted.

JSON: an array of {name}.`,
		Example:           "  ikada context delete staging",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: client.CompleteContext,
	}
	printer := output.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		names := slices.Compact(slices.Sorted(slices.Values(args)))
		var warning error
		_, err := contextfile.Change(cmd.Context(), func(f *contextfile.File) error {
			for _, name := range names {
				if _, err := f.Get(name); err != nil {
					return err
				}
			}
			maps.DeleteFunc(f.Contexts, func(name string, _ contextfile.Context) bool { return slices.Contains(names, name) })
			if slices.Contains(names, f.Current) {
				f.Current, warning = "", errors.New(noContext)
			}
			return nil
		})
		if err != nil {
			return err
		}
		output.Report(cmd.ErrOrStderr(), warning)
		return printer.PrintDeleted(names)
	}
	return cmd
}
