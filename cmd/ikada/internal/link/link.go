// Package link has the `ikada link` commands.
package link

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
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

// named completes a command whose only argument is the name of a link.
func named(cluster *client.Flags, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), cluster.Complete(operations.Links)
	return cmd
}

func pauseCommand(cluster *client.Flags) *cobra.Command {
	return pausing(cluster, &admin.LinkRequest{Paused: new(true)}, "Paused", &cobra.Command{
		Use:     "pause NAME",
		Short:   "Stop copying for now",
		Long:    "Stop all of a link's requests to its source. The mirrors stay readable, and delete nothing meanwhile.",
		Example: "  ikada link pause move",
	})
}

func resumeCommand(cluster *client.Flags) *cobra.Command {
	request := &admin.LinkRequest{Paused: new(false)}
	cmd := pausing(cluster, request, "Resumed", &cobra.Command{
		Use:   "resume NAME",
		Short: "Go on copying, and let halted partitions try again",
		Long: `Go on where the link was paused. A halted partition is compared with its source again, and halts
again if that still differs.

--copy-again is for the partitions that may have missed a tombstone. Until they have caught up, only
the source has all of their records, so a failover would lose those.`,
		Example: "  ikada link resume move",
	})
	cmd.Flags().BoolVar(&request.CopyAgain, "copy-again", false, "empty the partitions that may be stale, and copy them from their start")
	return cmd
}

func pausing(cluster *client.Flags, request *admin.LinkRequest, done string, cmd *cobra.Command) *cobra.Command {
	printer := output.AddTextFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		request.Name = args[0]
		return alter(ctx, c, printer, *request, done)
	})
	return named(cluster, cmd)
}

func alter(ctx context.Context, c *client.Client, printer output.Printer, request admin.LinkRequest, done string) error {
	if err := c.Ikada.AlterLink(ctx, request); err != nil {
		return err
	}
	return printer.PrintLines(map[string]string{"name": request.Name}, []string{fmt.Sprintf("%s link %s.", done, request.Name)})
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
	return named(cluster, cmd)
}

// warn writes sentences to standard error under a title, unless there are none.
func warn(cmd *cobra.Command, title string, sentences []string) {
	if len(sentences) > 0 {
		output.Report(cmd.ErrOrStderr(), errors.Join(errors.New(title), output.FirstErrors(asErrors(sentences))))
	}
}
