package link

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

func alterCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter NAME",
		Short: "Change a link's throttle, addresses, login or choice of topics",
		Long: `Change what the flags name, and keep the rest. A new address or login is tried first, and must
lead to the same cluster. A topic that --topics no longer selects stays a mirror until it is
promoted, failed over or deleted.`,
		Example: `  ikada link alter move --throttle 20MB
  ikada link alter move --source-config client.properties`,
	}
	flags, printer := addLinkFlags(cmd), output.AddTextFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		request, err := flags.request(args[0], false)
		if err != nil {
			return err
		}
		if len(request.Source) == 0 && request.Credentials == nil && request.Topics == nil && request.Groups == nil && request.Throttle == nil {
			return errors.New("say what to change, with --source, --source-config, --topics, --groups or --throttle")
		}
		return alter(ctx, c, printer, request, "Changed")
	})
	return withLinkName(cluster, cmd)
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
	return withLinkName(cluster, cmd)
}

func alter(ctx context.Context, c *client.Client, printer output.Printer, request admin.LinkRequest, done string) error {
	if err := c.Ikada.AlterLink(ctx, request); err != nil {
		return err
	}
	return printer.PrintLines(map[string]string{"name": request.Name}, []string{fmt.Sprintf("%s link %s.", done, request.Name)})
}
