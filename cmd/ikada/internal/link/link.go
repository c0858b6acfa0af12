// Package link has the `ikada link` commands.
package link

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/links"
)

// Command is `ikada link`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "link",
		Short: "Mirror another cluster with every offset kept, and take over from it",
		Long: `A link copies topics, with their settings, ACLs, quotas and the groups' offsets, from a source: any
Kafka from 2.1 on, or Ikada. The copies are read-only mirrors until you promote them or fail over.
-b always names the cluster that has the link, and so gets the copy.`,
		Example: `  ikada link create move --source kafka1:9092 --dry-run
  ikada link create move --source kafka1:9092
  ikada link describe move
  ikada link promote move`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(createCommand(cluster), listCommand(cluster), describeCommand(cluster), alterCommand(cluster))
	cmd.AddCommand(pauseCommand(cluster), resumeCommand(cluster), deleteCommand(cluster), verifyCommand(cluster))
	cmd.AddCommand(promoteCommand(cluster), failoverCommand(cluster), reverseCommand(cluster))
	return cmd
}

// withLinkName makes the name of a link the only argument of cmd.
func withLinkName(cluster *client.Flags, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), cluster.Complete(operations.Links)
	return cmd
}

func deleteCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Forget a link that has been promoted or failed over",
		Long: `Forget a link and its source's login. Its topics, ACLs and quotas stay. A link that still has
read-only mirrors is refused. Keep the link for as long as you may want to reverse it, or to
hear of late writes to its source.`,
		Example: "  ikada link delete move",
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		unresolved, err := links.Delete(ctx, c.Cluster, args[0])
		if err != nil {
			return err
		}
		warn(cmd, "nothing will report these again", unresolved)
		return printer.PrintDeleted(args)
	})
	return withLinkName(cluster, cmd)
}

// warn writes sentences to standard error under a title, unless there are none.
func warn(cmd *cobra.Command, title string, sentences []string) {
	if len(sentences) > 0 {
		output.Report(cmd.ErrOrStderr(), errors.Join(errors.New(title), output.FirstErrors(asErrors(sentences))))
	}
}

func asErrors(sentences []string) (errs []error) {
	for _, sentence := range sentences {
		errs = append(errs, errors.New(sentence))
	}
	return errs
}
