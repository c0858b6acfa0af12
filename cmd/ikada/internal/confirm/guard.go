package confirm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/terminal"
	"github.com/ikada-io/ikada/internal/config"
)

// yesVariable stands for --yes, in a script that is started from a terminal.
const yesVariable = config.ClientVariablePrefix + "YES"

// maxLines is how much of a loss or a preview is shown, so that the cluster's name and the question stay on the screen.
const maxLines = 15

// guard stands before the action of one command.
type guard struct {
	rule
	run func(*cobra.Command, []string) error
	// cluster is nil for a local command.
	cluster *client.Flags
	newRoot func() *cobra.Command
	yes     bool
	// plan is what the preview has passed to Showing, or nil.
	plan any
}

func (g *guard) runE(cmd *cobra.Command, args []string) error {
	if original, found := cmd.Context().Value(previewKey{}).(*guard); found {
		return g.runDry(original, cmd, args)
	}
	c, asked := call{cmd: cmd, args: args}, false
	if g.loss != nil && !g.yes && !c.isDryRun() && (g.when == nil || g.when(c)) && terminal.Attended(cmd) {
		var err error
		if asked, err = g.ask(c); err != nil {
			return err
		}
		cmd.SetContext(context.WithValue(cmd.Context(), confirmedKey{}, g.plan))
	}
	// The current context may have been chosen days ago in another shell, so no change is made through it in silence.
	if g.cluster != nil && !asked && !g.onlyShows(c) {
		if name, addresses := g.cluster.ImplicitContext(); name != "" {
			output.Report(cmd.ErrOrStderr(), fmt.Errorf("using the current context %q (%s)", name, addresses))
		}
	}
	return g.run(cmd, args)
}

// ask returns an error unless the command may go ahead. No connection is open while it waits, and the command makes a
// new one afterwards, so the wait does not count against --timeout.
func (g *guard) ask(c call) (asked bool, err error) {
	if text := os.Getenv(yesVariable); text != "" {
		if yes, err := strconv.ParseBool(text); err != nil {
			return false, fmt.Errorf("$%s takes true or false, not %q", yesVariable, text)
		} else if yes {
			return false, nil
		}
	}
	where, losses, err := g.assess(c)
	if err != nil || len(losses) == 0 {
		return false, err
	}
	lines := shortened(losses)
	if g.preview != nil && g.preview(c) {
		preview, err := g.previewOf(c.cmd)
		if err != nil {
			return false, err
		}
		lines = append(shortened(preview), lines...)
	}
	fmt.Fprintf(c.cmd.ErrOrStderr(), "On %s:\n", output.Escape(where))
	for _, line := range lines {
		fmt.Fprintln(c.cmd.ErrOrStderr(), strings.TrimRight("  "+output.Escape(line), " "))
	}
	if !terminal.Agrees(c.cmd, "Go ahead?") {
		return true, errors.New("not confirmed, so nothing was changed")
	}
	return true, nil
}

// assess finds out where the call would act, and what it would lose. The command then accepts no other cluster.
func (g *guard) assess(c call) (where string, losses []string, err error) {
	if g.local {
		losses, err = g.loss(c.cmd.Context(), c)
		return "this machine's data directories", losses, err
	}
	err = g.cluster.Run(c.cmd.Context(), func(ctx context.Context, connected *client.Client) (err error) {
		g.cluster.Expect(connected.Target)
		// The details only improve the question, so a cluster in trouble must not hold it up for long.
		ctx, cancel := context.WithTimeout(ctx, connected.StepTimeout())
		defer cancel()
		c.Client, where = connected, connected.Target.String()
		losses, err = g.loss(ctx, c)
		return err
	})
	return where, losses, err
}

// shortened keeps the last line too, which may be a total.
func shortened(lines []string) []string {
	if len(lines) <= maxLines+1 {
		return lines
	}
	last := len(lines) - 1
	return append(lines[:maxLines-1:maxLines-1], fmt.Sprintf("... %d more lines ...", len(lines)-maxLines), lines[last])
}
