package client

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
)

// CompletePosition offers the positions that are words.
var CompletePosition = cobra.FixedCompletions([]string{"start", "end"}, cobra.ShellCompDirectiveNoFileComp)

// Complete offers the cluster's names of a kind to the shell.
func (f *Flags) Complete(kind operations.Names) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		given := func(name string) bool { return slices.Contains(args, name) }
		list := func(ctx context.Context, c *Client) ([]string, error) { return kind.List(ctx, c.Cluster) }
		return slices.DeleteFunc(f.Offer(cmd, prefix, list), given), cobra.ShellCompDirectiveNoFileComp
	}
}

// Offer gives those of the words from list that can complete a prefix.
func (f *Flags) Offer(cmd *cobra.Command, prefix string, list func(context.Context, *Client) ([]string, error)) (words []string) {
	quick := Flags{Timeout: operations.SuggestionTimeout, context: f.context, bootstrap: f.bootstrap, security: f.security}
	// Without a cluster there is nothing to offer, and no place for an error.
	_ = quick.Run(cmd.Context(), func(ctx context.Context, c *Client) (err error) {
		words, err = list(ctx, c)
		return err
	})
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) || output.Escape(word) != word })
}
