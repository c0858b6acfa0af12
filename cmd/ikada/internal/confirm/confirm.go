// Package confirm has a destructive command name its cluster, say what will be lost and ask first, if a person runs it
// on a terminal. It works on the whole command tree, from the table in commands.go. A command that shows a preview
// calls Showing and Confirmed, and the others know nothing of it.
package confirm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
)

// rule says what a command does.
type rule struct {
	// changes means that the command alters a cluster.
	changes bool
	// loss is nil for a command that never destroys anything. It returns a sentence for each thing that this call would
	// lose, and none if this call is harmless. It fails if the command is bound to fail in the same way.
	loss func(context.Context, call) ([]string, error)
	// when, unless it is nil, says from the command line alone whether the call may lose anything. For a command
	// without a loss, it says whether the call changes anything.
	when func(call) bool
	// preview, unless it is nil, says whether the command's own dry run is shown too.
	preview func(call) bool
	// local means that the command works on this machine's files, and connects to no cluster.
	local bool
}

// call is one use of a command.
type call struct {
	// Client is nil before the command has connected, and for a local one.
	*client.Client
	cmd  *cobra.Command
	args []string
}

// flag returns a flag's value as text, which is empty if the command has no such flag.
func (c call) flag(name string) string {
	if flag := c.cmd.Flags().Lookup(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}

func (c call) is(name string) bool { return c.flag(name) == "true" }

func (c call) isDryRun() bool { return c.is("dry-run") || c.flag("execute") == "false" }

// Apply adds the questions to root's commands. It must come before arguments.Guard. newRoot makes another tree like
// root, in which a preview runs.
func Apply(root *cobra.Command, newRoot func() *cobra.Command) {
	for _, cmd := range root.Commands() {
		Apply(cmd, newRoot)
		r := rules[pathOf(cmd)]
		if !r.changes {
			continue
		}
		g := &guard{rule: r, run: cmd.RunE, newRoot: newRoot}
		if !r.local {
			g.cluster = client.FlagsOf(cmd)
		}
		if r.loss != nil {
			cmd.Flags().BoolVarP(&g.yes, "yes", "y", false, "do not ask on a terminal before anything is lost")
		}
		cmd.RunE = g.runE
	}
}

func pathOf(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
}

// Check returns an error that names each of the commands which the table lacks, and each entry that has no command.
func Check(commands []*cobra.Command) error {
	var errs []error
	unused := maps.Clone(rules)
	for _, cmd := range commands {
		if _, listed := rules[pathOf(cmd)]; !listed && !cmd.HasSubCommands() {
			errs = append(errs, fmt.Errorf("say in confirm/commands.go what '%s' does", cmd.CommandPath()))
		}
		delete(unused, pathOf(cmd))
	}
	for path := range unused {
		errs = append(errs, fmt.Errorf("confirm/commands.go lists %q, which is no command", path))
	}
	return errors.Join(errs...)
}
