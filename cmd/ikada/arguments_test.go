package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// These tests only parse command lines. No command runs, so none can reach a broker.

// eachFlag visits every flag of every command, with a function that parses a value for it afresh.
func eachFlag(visit func(name string, flag *pflag.Flag, parse func(value string) (string, error))) {
	for _, cmd := range allCommands(newRoot()) {
		each := func(flag *pflag.Flag) {
			visit(cmd.CommandPath()+" --"+flag.Name, flag, func(value string) (string, error) {
				fresh, _, _ := newRoot().Find(strings.Fields(cmd.CommandPath())[1:])
				err := fresh.ParseFlags([]string{"--" + flag.Name + "=" + value})
				return fresh.Flag(flag.Name).Value.String(), err
			})
		}
		cmd.LocalFlags().VisitAll(each)
	}
}

func TestEveryFlagRefusesEmptyText(t *testing.T) {
	eachFlag(func(name string, flag *pflag.Flag, parse func(string) (string, error)) {
		_, empty := parse("")
		_, blank := parse(" ")
		if name == "ikada produce --key" {
			assert.NoError(t, empty)
			return
		}
		assert.ErrorContains(t, empty, "--"+flag.Name+" is empty", name)
		assert.Equal(t, flag.Name == "key-separator", blank == nil, name)
		if strings.HasSuffix(flag.Value.Type(), "Slice") {
			_, err := parse("1,")
			assert.ErrorContains(t, err, "item 2 of --"+flag.Name+" is empty", name)
		}
	})
}

func TestEveryCommandRefusesAnEmptyArgument(t *testing.T) {
	for _, cmd := range slices.DeleteFunc(allCommands(newRoot()), (*cobra.Command).HasSubCommands) {
		for _, args := range [][]string{{""}, {"orders", ""}} {
			assert.Equal(t, cmd.Name() == "roll", cmd.ValidateArgs(args) == nil, "%s %q", cmd.CommandPath(), args)
		}
	}
}

func TestEveryNumberIsDecimal(t *testing.T) {
	numbers := 0
	eachFlag(func(name string, flag *pflag.Flag, parse func(string) (string, error)) {
		if !strings.Contains(flag.Value.Type(), "int") {
			return
		}
		numbers++
		got, err := parse("010")
		assert.NoError(t, err, name)
		assert.Equal(t, "10", strings.Trim(got, "[]"), name)
		for _, text := range []string{"+3", "0x10", "0b11", "0o17", "1_0", "1.000", "1e2", "1k"} {
			_, err := parse(text)
			assert.ErrorContains(t, err, "must be a whole number", "%s %s", name, text)
		}
	})
	require.Greater(t, numbers, 15)
}

func TestLeadingZerosNeverChangeANumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		partition, width := rapid.Int32().Draw(t, "partition"), rapid.IntRange(0, 20).Draw(t, "width")
		cmd, _, err := newRoot().Find([]string{"produce"})
		require.NoError(t, err)
		require.NoError(t, cmd.ParseFlags([]string{"--partition", fmt.Sprintf("%0*d", width, partition)}))
		require.Equal(t, fmt.Sprint(partition), cmd.Flag("partition").Value.String())
	})
}
