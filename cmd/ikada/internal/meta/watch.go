package meta

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

// event is one in JSON output. Its field names are promises to scripts.
type event struct {
	Kind   string `json:"event"`
	TimeMs int64  `json:"timestamp_ms"`
	node
}

func watchCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [PATH]",
		Short: "Print the changes at and below a path as they happen",
		Long: `Print what is at and below a path, which need not exist yet, and then each change, until
interrupted. The events are present, created, changed and deleted. Changes in quick
succession may be seen as one, and /consumers is read once a second.

JSON: {event, timestamp_ms, path, data} on each line. The time is when the change was seen.`,
		Example: `  ikada meta watch /brokers/ids
  ikada meta watch /brokers/topics/orders -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	printer := output.AddTextFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if _, err := read(ctx, c, pathOf(args), 0); errors.Is(err, admin.ErrNoNode) {
			output.Report(cmd.ErrOrStderr(), errors.Join(err, errors.New("waiting for it to be created")))
		} else if err != nil {
			return err
		}
		ctx, release := client.UntilSignal(cmd.Context())
		defer release()
		err := c.Ikada.Watch(ctx, pathOf(args), func(e admin.Event) error {
			now := time.Now()
			if printer.JSON() {
				return output.NewJSONEncoder(cmd.OutOrStdout()).Encode(event{e.Kind, now.UnixMilli(), node{e.Path, e.Data}})
			}
			return printer.PrintLines(nil, []string{fmt.Sprintf("%s  %s  %s", now.Format("15:04:05.000"), e.Kind, label(e.Path, e.Data))})
		})
		if ctx.Err() != nil {
			return nil
		}
		return err
	})
	return cmd
}
