package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
)

var update = flag.Bool("update", false, "rewrite docs/reference/cli.md")

func allCommands(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.Hidden {
			commands = append(append(commands, cmd), allCommands(cmd)...)
		}
	}
	return commands
}

func TestReferenceIsCurrent(t *testing.T) {
	introduction, err := os.ReadFile("testdata/introduction.md")
	require.NoError(t, err)
	var sample cobra.Command
	client.AddFlags(&sample)
	connection := sample.PersistentFlags()
	index := "\n## Connection flags\n\n```text\n" + connection.FlagUsages() + "```\n\n## Commands\n\n| Command | Purpose |\n|---|---|\n"
	sections := ""
	for _, cmd := range allCommands(newRoot()) {
		if cmd.HasSubCommands() {
			continue
		}
		path := cmd.CommandPath()
		flags := flagUsages(cmd, connection)
		index += fmt.Sprintf("| [`%s`](#%s) | %s |\n", path, strings.ReplaceAll(path, " ", "-"), cmd.Short)
		sections += fmt.Sprintf("\n## %s\n\n%s\n\n```text\n%s\n\n%s```\n\n```sh\n%s\n```\n", path, markdown(cmp.Or(cmd.Long, cmd.Short)),
			cmd.UseLine(), flags, regexp.MustCompile(`(?m)^  `).ReplaceAllString(cmd.Example, ""))
	}
	const path = "../../docs/reference/cli.md"
	page := string(introduction) + index + sections
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(page), 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, page, string(stored), "run: go test ./cmd/ikada -run Reference -update")
}

// flagUsages has one line for the connection flags, which the page spells out once.
func flagUsages(cmd *cobra.Command, connection *pflag.FlagSet) string {
	var own pflag.FlagSet
	mention := ""
	sort := func(flag *pflag.Flag) {
		if shared := connection.Lookup(flag.Name); shared == nil || shared.Usage != flag.Usage {
			own.AddFlag(flag)
		} else if !flag.Hidden {
			mention = "  Takes the connection flags.\n"
		}
	}
	cmd.LocalFlags().VisitAll(sort)
	cmd.InheritedFlags().VisitAll(sort)
	return own.FlagUsages() + mention
}

// markdown marks the commands, flags, variables and JSON fields in a help text as code.
func markdown(help string) string {
	return regexp.MustCompile(`'(ikada [^']+)'|(%[a-zA-Z]\{\w+\}|\\[\\{nrt0c]|\{[^}]+\}|--[a-z-]+(?: json)?|(?:IKADA|KAFKA)_\*)`).ReplaceAllString(help, "`$1$2`")
}

func TestExamplesUseRealCommandsAndFlags(t *testing.T) {
	invocation := regexp.MustCompile(`(?m)(?:^ +|\| )ikada ([^|<>\n]+)`)
	for _, cmd := range append(allCommands(newRoot()), newRoot()) {
		examples := invocation.FindAllStringSubmatch(cmd.Example, -1)
		assert.NotEmpty(t, examples, "%s has no example", cmd.CommandPath())
		for _, example := range examples {
			found, args, err := newRoot().Find(strings.Fields(example[1]))
			require.NoError(t, err, example[0])
			require.NoError(t, found.ParseFlags(args), example[0])
			assert.NoError(t, cmp.Or(found.ValidateArgs(found.Flags().Args()), found.ValidateRequiredFlags(), found.ValidateFlagGroups()), example[0])
		}
	}
}
