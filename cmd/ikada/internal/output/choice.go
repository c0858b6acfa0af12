package output

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// Choice is a flag that takes one of a few words.
type Choice struct {
	value   string
	allowed []string
}

// AddChoice adds a flag to cmd whose default is the first of allowed.
func AddChoice(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *Choice {
	choice := &Choice{allowed[0], allowed}
	cmd.Flags().VarP(choice, name, shorthand, usage+": "+strings.Join(allowed, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)))
	return choice
}

func (c *Choice) String() string { return c.value }

// Type is the placeholder shown in help.
func (c *Choice) Type() string { return "string" }

// Set ignores case.
func (c *Choice) Set(text string) error {
	if text = strings.ToLower(text); !slices.Contains(c.allowed, text) {
		return fmt.Errorf("it must be one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = text
	return nil
}
