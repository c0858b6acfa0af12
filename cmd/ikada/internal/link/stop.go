package link

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations/links"
)

const stopForm = `

JSON: an array of {topic, partition, state, stop_offset, source_end_offset, aborted_transactions}.
stop_offset is the first that was not copied, and source_end_offset where the source was last seen
to end, or null.`

func promoteCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote NAME",
		Short: "Make the mirrors writable, once they have everything",
		Long: `Stop the source's producers and consumers first. This waits until the mirrors have every record,
no transaction is open, no group that reads them has members at the source, and the source has had
no write for two seconds. It then copies the groups' offsets a last time, and makes the topics
ordinary ones. If it gives up, it says why, and nothing has changed.

Until the link is deleted, any later write to the source shows as a problem in 'ikada link
describe' and 'ikada cluster health'.` + stopForm,
		Example: `  ikada link promote move
  ikada link promote move --topics 'orders.*'`,
	}
	s := newStopper(cluster, cmd)
	cmd.Flags().BoolVar(&s.request.IgnoreConsumers, "ignore-consumers", false, "go ahead although groups at the source have members, whose later commits are not copied")
	return withLinkName(cluster, cmd)
}

func failoverCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "failover NAME",
		Short: "Make the mirrors writable at once, without the source",
		Long: `Stop copying, abort the transactions that are open in the mirrors, and make the topics ordinary
ones. Records that had not been copied stay at the source. Partitions stop independently, so a
transaction may be committed in one and aborted in another. Groups go on from their last copied
offsets, and may read some records again. This cannot be undone, but see 'ikada link reverse'.` + stopForm,
		Example: "  ikada link failover standby",
	}
	newStopper(cluster, cmd).request.Failover = true
	return withLinkName(cluster, cmd)
}

// stopper runs a promotion or a failover.
type stopper struct {
	cmd     *cobra.Command
	printer output.Printer
	request admin.StopRequest
	wait    time.Duration
}

func newStopper(cluster *client.Flags, cmd *cobra.Command) *stopper {
	s := &stopper{cmd: cmd, printer: output.AddFlag(cmd)}
	cmd.Flags().StringVar(&s.request.Topics, "topics", "", "only the topics whose whole names match this `REGEX`; the link goes on with the others")
	cmd.Flags().DurationVar(&s.wait, "wait", time.Minute, "give up after this long without progress")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		s.request.Name = args[0]
		stopped, err := links.Stop(ctx, c.Cluster, s.request, s.wait, client.Repeater(cmd))
		if err != nil {
			return err
		}
		return s.print(stopped)
	})
	return s
}

// print shows where each partition has stopped.
func (s *stopper) print(stopped links.Stopped) error {
	table := output.NewTable("TOPIC", "PARTITION", "STATE", "STOPPED-AT", "SOURCE-END", "ABORTED-TRANSACTIONS")
	for _, p := range stopped.Partitions {
		table.Add(p.Topic, p.Index, p.State, p.Offset, p.SourceEnd, p.Aborted)
	}
	if s.request.Failover {
		warn(s.cmd, "the source may have records that are not here", stopped.Losses)
	} else {
		warn(s.cmd, "the link has left these out", stopped.LeftOut)
	}
	return errors.Join(s.printer.Print(stopped.Partitions, table), output.FirstErrors(asErrors(stopped.Warnings)))
}
