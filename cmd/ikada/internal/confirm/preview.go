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

// confirmedKey finds, in the context of a command that has been confirmed, the plan that its preview showed.
type confirmedKey struct{}

// Showing is how a command's dry run tells what it has shown. If that was a preview, Confirmed returns it later.
func Showing(ctx context.Context, plan any) {
	if original, previewing := ctx.Value(previewKey{}).(*guard); previewing {
		original.plan = plan
	}
}

// Confirmed returns the plan that the user has seen and agreed to, if there is one. Records keep arriving while a
// question is open, so a plan that was worked out again could delete or skip more.
func Confirmed[Plan any](ctx context.Context) (plan Plan, found bool) {
	plan, found = ctx.Value(confirmedKey{}).(Plan)
	return plan, found
}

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
