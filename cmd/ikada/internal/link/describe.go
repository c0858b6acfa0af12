package link

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations/links"
)

const linkForm = `{name, state, source, source_cluster_id, topics, groups, throttle, acls, quotas,
lag, problems, left_out, mirrors}. mirrors is an array of {topic, id, source_id, generation,
state, partition_count, lag}. A lag is {records, bytes, seconds, unknown_partitions,
silent_partitions}. The last have no leader here that answers, so seconds does not cover them.`

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the links, with their lag",
		Long:    "List the links. A lag with a + covers only the partitions whose source has been seen lately.\n\nJSON: an array of " + linkForm,
		Example: "  ikada link list",
		Args:    cobra.NoArgs,
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		all, err := c.Ikada.Links(ctx, admin.LinkQuery{})
		if err != nil {
			return err
		}
		return printer.Print(all, linkTable(all...))
	})
	return cmd
}

func linkTable(all ...admin.Link) *output.Table {
	table := output.NewTable("LINK", "STATE", "SOURCE", "TOPICS", "PROBLEMS", "LAG", "LAG-BYTES", "LAG-TIME")
	for _, link := range all {
		table.Add(append([]any{link.Name, link.State, strings.Join(link.Source, ","), len(link.Mirrors), len(link.Problems)}, lagCells(link.Lag)...)...)
	}
	return table
}

func lagCells(lag admin.Lag) []any {
	more := ""
	if lag.Unknown > 0 {
		more = "+"
	}
	behind := ""
	if lag.Silent == 0 {
		behind = time.Duration(lag.Seconds * float64(time.Second)).Round(100 * time.Millisecond).String()
	}
	size := ""
	if lag.HasBytes() {
		size = output.Bytes(lag.Bytes).String() + more
	}
	return []any{fmt.Sprint(lag.Records, more), size, behind}
}

func describeCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe NAME",
		Short: "Show a link's topics, lag and problems",
		Long: `Show each mirror topic's state and lag, what is wrong, and what the source has that is not copied.
LAG counts records. LAG-BYTES is estimated from the records copied so far, and LAG-TIME is how long
a partition has not been known to have everything. A + means that the source has not been seen lately.

JSON: ` + linkForm + ` With --partitions, each mirror has partitions, an
array of {partition, state, leader, start_offset, end_offset, settled, source_end_offset, lag,
stop_offset, stopped_ms, aborted_transactions, stable_offset, was_halted, may_be_stale, problem},
with -1 for an offset that is not known.`,
		Example: `  ikada link describe move
  ikada link describe move --partitions`,
	}
	printer := output.AddFlag(cmd)
	withPartitions := cmd.Flags().Bool("partitions", false, "show each partition")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		link, err := links.Describe(ctx, c.Cluster, admin.LinkQuery{Name: args[0], Partitions: *withPartitions})
		if err != nil {
			return err
		}
		settings := output.NewTable("SOURCE-CLUSTER", "TOPICS", "GROUPS", "THROTTLE", "ACLS", "QUOTAS")
		settings.Add(link.SourceClusterID, cmp.Or(link.Topics, ".*"), cmp.Or(link.Groups, ".*"), output.Rate(link.Throttle), link.ACLs, link.Quotas)
		topics := output.NewTable("TOPIC", "STATE", "PARTITIONS", "LAG", "LAG-BYTES", "LAG-TIME")
		partitions := output.NewTable("TOPIC", "PARTITION", "STATE", "LEADER", "END", "SOURCE-END", "STOPPED-AT", "LAG", "LAG-BYTES", "LAG-TIME")
		for _, topic := range link.Mirrors {
			topics.Add(append([]any{topic.Topic, topic.State, topic.PartitionCount}, lagCells(topic.Lag)...)...)
			for _, p := range topic.Partitions {
				cells := []any{topic.Topic, p.Partition, p.State, admin.Known(p.Leader), admin.Known(p.End), admin.Known(p.SourceEnd), admin.Known(p.StopOffset)}
				partitions.Add(append(cells, lagCells(p.Lag)...)...)
			}
		}
		return printer.Print(link, linkTable(link), settings, topics, partitions, output.List("PROBLEMS", link.Problems), output.List("LEFT OUT", link.LeftOut))
	})
	return withLinkName(cluster, cmd)
}
