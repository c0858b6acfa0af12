package confirm

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

// previewKey marks the context of a preview. Its value is the guard of the command that is being previewed.
type previewKey struct{}

// previewOf returns what the same command line prints as a dry run. It runs in a tree of its own, because a command
// may keep state from one run to the next.
func (g *guard) previewOf(cmd *cobra.Command) ([]string, error) {
	var printed strings.Builder
	root := g.newRoot()
	root.SetArgs(os.Args[1:])
	root.SetOut(&printed)
	root.SetErr(&printed)
	if err := root.ExecuteContext(context.WithValue(output.AsPreview(cmd.Context()), previewKey{}, g)); err != nil {
		return nil, err
	}
	return strings.Split(strings.TrimSpace(printed.String()), "\n"), nil
}

// runDry is the command's side of previewOf.
func (g *guard) runDry(original *guard, cmd *cobra.Command, args []string) error {
	if g.cluster != nil {
		original.cluster.ShareWith(g.cluster)
	}
	var errs []error
	set := func(name, value string) {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			flag.Changed = false // A flag that has been given refuses a second value.
			errs = append(errs, flag.Value.Set(value))
		}
	}
	set("dry-run", "true")
	set("execute", "false")
	set("output", cmd.Flags().Lookup("output").DefValue)
	if !(call{cmd: cmd}).isDryRun() {
		errs = append(errs, errors.New("the command has no dry run to show"))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return g.run(cmd, args)
}
